// Package e2e tests the built binary from outside, with the forges sending their own webhooks.
package e2e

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
