# minh's Slack app over HTTP. Put your public_url in both addresses. See slack.md.
display_information:
  name: minh
  description: Keeps issues and merge requests moving.
features:
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  bot_user:
    display_name: minh
    always_online: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:read
      - chat:write
      - groups:history
      - groups:read
      - im:history
settings:
  socket_mode_enabled: false
  token_rotation_enabled: false
  event_subscriptions:
    request_url: https://minh.example.com/slack/events
    bot_events:
      - app_mention
      - message.channels
      - message.groups
      - message.im
  interactivity:
    request_url: https://minh.example.com/slack/actions
    is_enabled: true
