package slacktest_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/slack-go/slack"

	"minh/handlers/slack/slacktest"
)

func post(s *slacktest.Server, token, channel string, options ...slack.MsgOption) error {
	api := slack.New(token, slack.OptionAPIURL(s.Config().APIURL+"/"))
	_, _, err := api.PostMessage(channel, append(options, slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl())...)
	return err
}

func section(text string) slack.Block {
	return slack.NewSectionBlock(slack.NewTextBlockObject(slack.MarkdownType, text, false, false), nil, nil)
}

func TestRefusals(t *testing.T) {
	s := slacktest.New(t)
	hello := slack.MsgOptionText("hello", false)
	for _, c := range []struct {
		want, token, channel string
		content              slack.MsgOption
	}{
		{"not_authed", "", slacktest.Channel, hello},
		{"invalid_auth", "xoxb-other", slacktest.Channel, hello},
		{"not_allowed_token_type", slacktest.AppToken, slacktest.Channel, hello},
		{"channel_not_found", slacktest.BotToken, "C0NONE", hello},
		{"not_in_channel", slacktest.BotToken, slacktest.NotJoined, hello},
		{"is_archived", slacktest.BotToken, slacktest.Archived, hello},
		{"no_text", slacktest.BotToken, slacktest.Channel, slack.MsgOptionText("", false)},
		{"invalid_blocks", slacktest.BotToken, slacktest.Channel, slack.MsgOptionBlocks(section(strings.Repeat("x", 3001)))},
		{"invalid_blocks", slacktest.BotToken, slacktest.Channel, slack.MsgOptionBlocks(slices.Repeat([]slack.Block{section("x")}, 51)...)},
	} {
		if err := post(s, c.token, c.channel, c.content); err == nil || err.Error() != c.want {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
	for range 1000 {
		if _, limited := errors.AsType[*slack.RateLimitedError](post(s, slacktest.BotToken, slacktest.Channel, hello)); limited {
			return
		}
	}
	t.Error("a flood got no 429")
}

func TestPings(t *testing.T) {
	s := slacktest.New(t)
	err := post(s, slacktest.BotToken, "#"+slacktest.ChannelName,
		slack.MsgOptionText("<!channel> @everyone &lt;@U1&gt;", false), slack.MsgOptionBlocks(section("@here <@U2> a@example.com")))
	if want := []string{"<@U2>", "@here", "<!channel>"}; err != nil || !slices.Equal(s.Pings(), want) {
		t.Errorf("got %q, %v, want %q", s.Pings(), err, want)
	}
}
