openapi: 3.0.3
info:
  title: minh
  version: "1"
  description: >-
    Keeps issues and merge requests moving on GitLab and Forgejo. A target is a reference such as acme/api#42,
    acme/api!7 or main:acme/api#42, or a web URL. Unknown query parameters and unknown fields in a body are errors.
servers: [{url: ..}]
security: [{bearer: []}]
paths:
  /webhooks/{forge}:
    post:
      operationId: deliver
      summary: Take a forge's webhook delivery, of up to 25 MiB. Its signature or secret is the credential.
      security: []
      parameters: [{name: forge, in: path, required: true, description: The forge's name in the configuration., schema: {type: string}}]
      requestBody: {content: {application/json: {}, application/x-www-form-urlencoded: {}}}
      responses:
        "202": {description: On disk.}
        "204": {description: An event or project that minh ignores.}
        default: &problem {$ref: "#/components/responses/Problem"}
  /janitor/history:
    get:
      operationId: history
      summary: List the janitor's actions, newest first.
      parameters:
        - {name: rule, in: query, schema: {type: string}}
        - {name: action, in: query, schema: {$ref: "#/components/schemas/Action"}}
        - {$ref: "#/components/parameters/repo"}
        - {$ref: "#/components/parameters/target"}
        - {name: since, in: query, description: "An RFC 3339 time, or a duration such as 90m or 7d.", schema: {type: string}}
        - {name: dry_run, in: query, schema: {type: boolean}}
        - {name: before, in: query, description: The id of the last entry of the previous page., schema: {type: integer, minimum: 0}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The entries., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Entry"}}}}}
        default: *problem
  /events:
    get:
      operationId: events
      summary: Follow the activity stream as server-sent events.
      description: The data of each event is an Entry, a TaskEvent, a ReviewEvent, a RunEvent or a Notice.
      parameters:
        - {name: Last-Event-ID, in: header, description: Resume after this id., schema: {type: integer, minimum: 0}}
        - {name: after, in: query, description: The same; the header wins., schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: The stream., content: {text/event-stream: {}}}
        default: *problem
  /api/status:
    get:
      operationId: status
      summary: Get what needs a person, health and spend.
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: *problem
  /api/tasks:
    get:
      operationId: tasks
      summary: List task records, newest first.
      parameters:
        - {name: status, in: query, schema: {$ref: "#/components/schemas/TaskStatus"}}
        - {name: role, in: query, schema: {$ref: "#/components/schemas/Role"}}
        - {$ref: "#/components/parameters/repo"}
        - {$ref: "#/components/parameters/target"}
        - {name: run, in: query, description: A requested run's id., schema: {type: string}}
        - {name: before, in: query, description: The id of the last task of the previous page., schema: {type: string}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200": {description: The tasks., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Task"}}}}}
        default: *problem
    post:
      operationId: reportTask
      summary: Report another system's task, as often as it changes.
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TaskReport"}}}}
      responses: &task
        "200": {description: The task's record., content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}}
        default: *problem
  /api/tasks/{id}:
    get:
      operationId: task
      summary: Get one task's record.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses: *task
  /api/tasks/{id}/logs:
    get:
      operationId: logs
      summary: Get one task's redacted output.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses:
        "200": {description: The output., content: {application/json: {schema: {$ref: "#/components/schemas/Logs"}}}}
        default: *problem
  /api/explain:
    get:
      operationId: explain
      summary: Ask what dispatch, the gate and each rule make of a target now.
      parameters: [{name: target, in: query, required: true, schema: {type: string}}]
      responses:
        "200": {description: Their opinions., content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}}
        default: *problem
  /api/sweep:
    post:
      operationId: sweep
      summary: Run one pass of the janitor. Failed reads are in the report's errors.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/SweepRequest"}}}}
      responses:
        "200":
          description: The report, or if NDJSON is accepted a SweepLine on each line.
          content:
            application/json: {schema: {$ref: "#/components/schemas/SweepReport"}}
            application/x-ndjson: {schema: {$ref: "#/components/schemas/SweepLine"}}
        default: *problem
  /api/preview:
    post:
      operationId: preview
      summary: List what a requested run would do. It changes nothing.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Targets"}}}}
      responses:
        "200": {description: The preview., content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}}
        default: *problem
  /api/runs:
    post:
      operationId: startRun
      summary: Start a requested run. While another is under way, the answer is 409.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/RunRequest"}}}}
      responses:
        "202": &run {description: The run as it stands., content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}}
        default: *problem
  /api/runs/{id}:
    get:
      operationId: run
      summary: Get a requested run.
      parameters: [{$ref: "#/components/parameters/id"}]
      responses: {"200": *run, default: *problem}
  /api/pause:
    post:
      operationId: pause
      summary: Stop every new task and forge write.
      requestBody: &by {content: {application/json: {schema: {$ref: "#/components/schemas/By"}}}}
      responses: &result
        "200": {description: What was done., content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}}
        default: *problem
  /api/resume:
    post: {operationId: resume, summary: End a pause or a hold for a model outage., requestBody: *by, responses: *result}
  /api/cancel:
    post:
      operationId: cancel
      summary: Stop the work on a target and park it or, with the target "run", end the requested run.
      requestBody: &order {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses: *result
  /api/retry:
    post: {operationId: retry, summary: Give a target a fresh start., requestBody: *order, responses: *result}
  /api/openapi.json:
    get:
      operationId: describe
      summary: Get this description.
      responses: {"200": {description: OpenAPI 3., content: {application/json: {schema: {type: object}}}}, default: *problem}
  /metrics:
    get:
      operationId: metrics
      summary: Get Prometheus metrics.
      responses: {"200": {description: The metrics., content: {text/plain: {}}}, default: *problem}
  /healthz:
    get: {operationId: health, summary: Check that minh runs., security: [], responses: &ok {"200": {description: It does.}, default: *problem}}
    head: {operationId: healthHead, summary: Check that minh runs., security: [], responses: *ok}
  /readyz:
    get: {operationId: ready, summary: Check that minh can store deliveries., security: [], responses: *ok}
    head: {operationId: readyHead, summary: Check that minh can store deliveries., security: [], responses: *ok}
  /slack/events:
    post:
      operationId: slackEvents
      summary: Take an event signed by Slack.
      security: []
      responses: &slack {"200": {description: Taken.}, default: {description: "Refused, or Slack over HTTP is off."}}
  /slack/actions:
    post: {operationId: slackActions, summary: Take a button press signed by Slack., security: [], responses: *slack}
  /:
    get:
      operationId: dashboard
      summary: Open the dashboard, or sign in to it with the token.
      parameters: [{name: token, in: query, schema: {type: string}}]
      responses:
        "200": {description: The dashboard., content: {text/html: {}}}
        "303": &signedIn {description: Sets the session cookie and leads to the dashboard.}
        "401": &signIn {description: The page that asks for the token., content: {text/html: {}}}
  /login:
    post:
      operationId: login
      summary: Sign in with a pasted token.
      security: []
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {type: object, properties: {token: {type: string}}}}}}
      responses: {"303": *signedIn, "401": *signIn}
  /assets/{file}:
    get:
      operationId: asset
      summary: Get one of the dashboard's scripts, style sheets or icons.
      security: []
      parameters: [{name: file, in: path, required: true, schema: {type: string}}]
      responses: {"200": {description: The file.}, "404": {description: No such file.}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer, description: What `minh token` prints. The dashboard's cookie serves too.}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
    repo: {name: repo, in: query, description: A project's path., schema: {type: string}}
    target: {name: target, in: query, description: "42, #42, !7 or acme/api#42.", schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
  responses:
    Problem: {description: An error that names its cause., content: {application/json: {schema: {$ref: "#/components/schemas/Problem"}}}}
