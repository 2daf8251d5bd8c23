package slack

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"minh/config"
)

var (
	channelID = regexp.MustCompile(`^[CGD][A-Z0-9]+$`)
	userID    = regexp.MustCompile(`^[UW][A-Z0-9]+$|^[uw][a-z0-9]*[0-9][a-z0-9]*$`)
)

// scopes are those of the manifests.
func scopes() []string {
	return []string{"app_mentions:read", "channels:history", "channels:read", "chat:write", "groups:history", "groups:read", "im:history"}
}

// Check tries the tokens, the scopes and the channel, and posts nothing. Its error has a line for each
// fault, which says how to mend it.
func Check(ctx context.Context, c config.Slack) error {
	if !Enabled(c) {
		return errors.New("slack.bot_token is empty: set it to the app's Bot User OAuth Token (xoxb-…)")
	}
	var faults []error
	if c.AppToken == "" && c.SigningSecret == "" {
		faults = append(faults, errors.New("minh cannot hear Slack: set slack.app_token for Socket Mode, or slack.signing_secret for HTTP"))
	}
	if c.Channel == "" && len(c.Operators) == 0 {
		faults = append(faults, errors.New("nobody may confirm a run: set slack.channel or slack.operators"))
	}
	for _, id := range c.Operators {
		if !userID.MatchString(id) {
			faults = append(faults, fmt.Errorf("slack.operators has %q, which is not a user id: use Copy member ID in the person's profile", id))
		}
	}
	api := newClient(c)
	faults = append(faults, checkBot(ctx, api, c.Channel))
	if c.AppToken != "" {
		if _, _, err := api.StartSocketModeContext(ctx); err != nil {
			faults = append(faults, tokenFault("slack.app_token", err, "make an app-level token (xapp-…) with the scope connections:write, under Basic Information"))
		}
	}
	return errors.Join(faults...)
}

func checkBot(ctx context.Context, api *slackapi.Client, channel string) error {
	const mend = "copy the Bot User OAuth Token (xoxb-…) from OAuth & Permissions"
	auth, err := api.AuthTestContext(ctx)
	if err != nil {
		return tokenFault("slack.bot_token", err, mend)
	}
	if auth.BotID == "" {
		return errors.New("slack.bot_token is not a bot's token: " + mend)
	}
	if header := auth.Header.Get("X-OAuth-Scopes"); header != "" {
		granted := strings.Split(strings.ReplaceAll(header, " ", ""), ",")
		if missing := slices.DeleteFunc(scopes(), func(s string) bool { return slices.Contains(granted, s) }); len(missing) > 0 {
			return fmt.Errorf("slack.bot_token lacks the scopes %s: add them under OAuth & Permissions, and reinstall the app", strings.Join(missing, ", "))
		}
	}
	if channel != "" {
		_, err = findChannel(ctx, api, channel)
	}
	return err
}

func tokenFault(key string, err error, mend string) error {
	if _, refused := errors.AsType[slackapi.SlackErrorResponse](err); refused {
		return fmt.Errorf("%s was refused (%w): %s", key, err, mend)
	}
	return fmt.Errorf("cannot try %s (%w): check the network, and slack.api_url if it is set", key, err)
}

// findChannel returns the id of a channel that the bot is in, given its id or its name.
func findChannel(ctx context.Context, api *slackapi.Client, channel string) (string, error) {
	page := slackapi.GetConversationsForUserParameters{Types: []string{"public_channel", "private_channel"}, ExcludeArchived: true, Limit: 200}
	for {
		joined, next, err := api.GetConversationsForUserContext(ctx, &page)
		if err != nil {
			return "", fmt.Errorf("look up slack.channel %s: %w", channel, err)
		}
		for _, c := range joined {
			if c.ID == channel || strings.EqualFold(c.Name, strings.TrimPrefix(channel, "#")) {
				return c.ID, nil
			}
		}
		if page.Cursor = next; next == "" {
			return "", fmt.Errorf("the bot is in no open channel %s: check slack.channel, and /invite the bot there", channel)
		}
	}
}
