// Package slack tests the built binary from outside, through a double of Slack.
package slack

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
