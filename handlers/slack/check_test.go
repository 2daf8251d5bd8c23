package slack

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"minh/config"
	"minh/handlers/slack/slacktest"
)

func TestCheck(t *testing.T) {
	type server = slacktest.Server
	for _, c := range []struct {
		want   string
		change func(*server, *config.Slack)
	}{
		{"", func(*server, *config.Slack) {}},
		{"", func(_ *server, c *config.Slack) {
			socketMode(c)
			c.Channel, c.Operators = "#minh", []string{operatorID}
		}},
		{"slack.bot_token is empty", func(_ *server, c *config.Slack) { c.BotToken = "" }},
		{"slack.bot_token was refused (invalid_auth): copy", func(_ *server, c *config.Slack) { c.BotToken = "xoxb-old" }},
		{"slack.app_token was refused (not_allowed_token_type): make", func(_ *server, c *config.Slack) { c.AppToken = c.BotToken }},
		{"cannot hear Slack", func(_ *server, c *config.Slack) { c.SigningSecret = "" }},
		{"nobody may confirm", func(_ *server, c *config.Slack) { c.Channel = "" }},
		{"not a user id", func(_ *server, c *config.Slack) { c.Operators = []string{"@ops"} }},
		{"/invite", func(_ *server, c *config.Slack) { c.Channel = slacktest.NotJoined }},
		{"no open channel", func(_ *server, c *config.Slack) { c.Channel = slacktest.Archived }},
		{"lacks the scopes app_mentions:read:", func(s *server, _ *config.Slack) { s.SetScopes(scopes()[1:]...) }},
		{"check the network", func(s *server, _ *config.Slack) { s.SetDown(true) }},
	} {
		s := slacktest.New(t)
		settings := s.Config()
		c.change(s, &settings)
		err := Check(t.Context(), settings)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || s.Calls("chat.postMessage") > 0 {
			t.Errorf("got %v, want %q and no post", err, c.want)
		}
	}
}

func TestManifestsAskForWhatTheBotNeeds(t *testing.T) {
	for file, socket := range map[string]bool{"slack-manifest.yaml": true, "slack-manifest-http.yaml": false} {
		var m struct {
			OAuth    struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
			Settings struct {
				Socket bool `yaml:"socket_mode_enabled"`
				Events struct {
					Bot []string `yaml:"bot_events"`
				} `yaml:"event_subscriptions"`
			}
		}
		data, err := os.ReadFile("../../docs/" + file)
		if err == nil {
			err = yaml.Unmarshal(data, &m)
		}
		events := []string{"app_mention", "message.channels", "message.groups", "message.im"}
		if err != nil || !slices.Equal(m.OAuth.Scopes.Bot, scopes()) || !slices.Equal(m.Settings.Events.Bot, events) || m.Settings.Socket != socket {
			t.Errorf("%s: %+v, %v", file, m, err)
		}
	}
}
