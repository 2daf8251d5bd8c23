// Package gate tests the review gate and rework from outside, on both forges.
package gate

import (
	"log"
	"testing"

	"minh/cmd/minh/internal/rig"
)

var shared rig.Rig

func TestMain(m *testing.M) {
	if err := shared.Run(m); err != nil {
		log.Fatal(err)
	}
}
