openapi: 3.1.0
info:
  title: Jethook
  version: "1"
  description: >-
    The API of one dispatcher node, which covers the whole fleet. No response holds a secret, but for tenants'
    endpoints when an admin or the tenant asks. Responses do hold text
    from events and receivers: treat it as hostile. An unknown query parameter or body key is refused. With the
    header `Jethook-By-Id: true`, a webhook is found only by its id, and never by its name.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{token: [read]}]

paths:
  /api/events:
    post:
      operationId: publish
      summary: Publish one event, or an array of up to 1,000
      description: >-
        Responds once the stream has stored every event. When one cannot be read, none is stored. Sending an `event_id`
        again within two minutes stores nothing more. The body may hold 4 MiB, and an event 768 KiB. JSON Lines are
        taken too.
      security: [{token: [admin]}, {ingestToken: []}]
      parameters:
        - {name: traceparent, in: header, schema: {type: string}}
        - {name: tracestate, in: header, schema: {type: string}}
        - {name: Jethook-Encrypted, in: header, description: "`true` drops the payloads.", schema: {type: boolean}}
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Event"
                - {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Event"}}
      responses:
        "200":
          description: Stored.
          content:
            application/json:
              schema: {type: object, required: [event_ids], properties: {event_ids: {type: array, items: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/status:
    get:
      operationId: status
      summary: The nodes, each webhook's statistics, and what needs attention
      parameters: [{$ref: "#/components/parameters/webhook"}]
      responses:
        "200": {description: The state., content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/history:
    get:
      operationId: history
      summary: Rate, failures, latency and backlog over time, since this node started
      parameters:
        - $ref: "#/components/parameters/webhook"
        - {name: span, in: query, schema: {enum: [5m, 1h, 24h], default: 5m}}
      responses:
        "200": {description: The points., content: {application/json: {schema: {$ref: "#/components/schemas/Plot"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/attempts:
    get:
      operationId: listAttempts
      summary: The attempt log, newest first
      parameters:
        - $ref: "#/components/parameters/webhook"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/event"
        - {name: failed, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/AttemptPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/explain:
    get:
      operationId: explain
      summary: What became of a job's events, or of one event, with each webhook
      parameters:
        - {name: id, in: query, required: true, description: A job's id or an event's., schema: {type: string}}
        - $ref: "#/components/parameters/webhook"
        - $ref: "#/components/parameters/tenant"
      responses:
        "200":
          description: The explanation, with no events for an id that no store knows.
          content: {application/json: {schema: {$ref: "#/components/schemas/Explanation"}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/audit:
    get:
      operationId: listAudit
      summary: Who changed, paused, replayed, skipped or purged what, newest first
      parameters:
        - $ref: "#/components/parameters/webhook"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/AuditPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/malformed:
    get:
      operationId: listMalformed
      summary: The newest messages that could not be read as events, oldest first
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
      responses:
        "200": {description: The messages., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Malformed"}}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/webhooks:
    get:
      operationId: listWebhooks
      summary: Every webhook in brief, in order of id
      responses:
        "200": {description: The webhooks., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Summary"}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: getWebhook
      summary: A webhook's status, and its document with secrets hidden
      responses:
        "200": {description: The webhook., content: {application/json: {schema: {$ref: "#/components/schemas/Webhook"}}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: saveWebhook
      security: [{token: [admin]}]
      summary: Add or change a webhook
      description: >-
        `id` is never a name here. Values that still read `[hidden]` are kept. The status is 409 when more than a pause has changed
        since `revision`, or no node can run the document, and 422 with every fault when the document is not valid.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [document]
              properties:
                document: {$ref: "#/components/schemas/Document"}
                revision: {type: integer, description: The revision that was read. Leave it out to add a webhook.}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeWebhook
      security: [{token: [admin]}]
      summary: Remove a webhook; deliveries that wait become dead letters
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/pause:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: pauseWebhook
      security: [{token: [operate]}]
      summary: Send nothing, and let events wait
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/resume:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: resumeWebhook
      security: [{token: [operate]}]
      summary: End a pause, the states down and gone, and a Retry-After
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/enable:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: enableWebhook
      security: [{token: [admin]}]
      summary: Take the events that are published from now on
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/disable:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: disableWebhook
      security: [{token: [admin]}]
      summary: Skip events for good until the webhook is enabled
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/skip:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: skipBacklog
      security: [{token: [admin]}]
      summary: Discard the backlog, the overflow queue and the waiting deliveries for good
      parameters:
        - {name: before, in: query, description: "Only events published before this, written as `since` is. The default is now.", schema: {type: string}}
      responses:
        "200": {description: How many were discarded., content: {application/json: {schema: {$ref: "#/components/schemas/SkipCount"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/test:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: testWebhook
      security: [{token: [operate]}]
      summary: Send one event now, past the filter and the statistics
      requestBody:
        description: Without a body, the event is a sample that suits the filter.
        content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
      responses:
        "200": {description: "The exchange, also when the endpoint failed.", content: {application/json: {schema: {$ref: "#/components/schemas/Test"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/revisions:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: listRevisions
      summary: A webhook's last 64 revisions with their differences, oldest first
      responses:
        "200": {description: The revisions., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Revision"}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/rollback:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: rollBackWebhook
      security: [{token: [admin]}]
      summary: Store an earlier revision again; a pause stays as it is
      parameters:
        - {name: revision, in: query, description: The default is the previous valid one., schema: {type: integer}}
      responses:
        "200": {$ref: "#/components/responses/Result"}
        default: {$ref: "#/components/responses/Problem"}
  /api/preview:
    post:
      operationId: preview
      security: [{token: [admin]}]
      summary: Validate a document and render an event with it; nothing is stored or sent
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [document]
              properties:
                id: {type: string, description: The webhook whose hidden values apply.}
                new: {type: boolean, description: Makes an `id` that is in use a fault.}
                document: {$ref: "#/components/schemas/Document"}
                event: {type: [object, string, "null"], description: "An event, or a string that holds one. The default is a sample."}
                sequence: {type: integer, description: "A stored event, in place of `event`."}
      responses:
        "200":
          description: The faults, or else the preview.
          content: {application/json: {schema: {$ref: "#/components/schemas/Review"}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/dead:
    get:
      operationId: listDeadLetters
      summary: Dead letters, newest first, without their events and with bodies cut at 1 KiB
      parameters:
        - $ref: "#/components/parameters/webhook"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/through"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/dead/tally:
    get:
      operationId: tallyDeadLetters
      summary: Count dead letters by cause, as a dry run of a replay or a purge
      parameters:
        - $ref: "#/components/parameters/webhook"
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/through"
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/Tally"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/dead/{sequence}:
    parameters:
      - $ref: "#/components/parameters/id"
      - {name: sequence, in: path, required: true, schema: {type: integer}}
    get:
      operationId: getDeadLetter
      summary: One whole dead letter
      responses:
        "200": {description: The letter., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetter"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/dead/replay:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: replayDeadLetters
      security: [{token: [operate]}]
      summary: Send dead letters again
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/through"
        - $ref: "#/components/parameters/all"
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "202": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/dead/purge:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: purgeDeadLetters
      security: [{token: [admin]}]
      summary: Delete dead letters for good
      parameters:
        - $ref: "#/components/parameters/tenant"
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/status"
        - $ref: "#/components/parameters/cause"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/through"
        - $ref: "#/components/parameters/all"
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "202": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/events/replay:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: replayEvents
      security: [{token: [operate]}]
      summary: Send the stored events that match again, to this webhook alone; `since` is required
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
      responses:
        "200": {$ref: "#/components/responses/Task"}
        "202": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/events/count:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: countEvents
      summary: Count the events that a replay would send; `since` is required
      parameters: [{$ref: "#/components/parameters/since"}, {$ref: "#/components/parameters/until"}]
      responses:
        "200":
          description: The count.
          content:
            application/json:
              schema: {type: object, required: [webhook, total], properties: {webhook: {type: string}, total: {type: integer}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants:
    parameters:
      - $ref: "#/components/parameters/id"
    get:
      operationId: listTenants
      summary: The tenants that have an endpoint, in order of name
      parameters:
        - {name: search, in: query, description: "Part of a name, in any letter case.", schema: {type: string}}
        - {name: failing, in: query, description: "Only those with a failing endpoint or a dead letter, or all while that is not known.", schema: {type: boolean}}
        - {name: failing_first, in: query, description: List those before the rest., schema: {type: boolean}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/TenantPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    get:
      operationId: getTenant
      security: [{token: [read]}, {portalToken: []}]
      summary: A tenant's endpoints, and the event types that it can choose
      responses:
        "200": {description: "The tenant, also when it has nothing yet.", content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: eraseTenant
      security: [{token: [admin]}]
      summary: Erase a tenant's endpoints, waiting deliveries and dead letters
      description: >-
        Its attempts age out of the log. After an error, repeat the request.
      responses:
        "200": {description: What was erased., content: {application/json: {schema: {$ref: "#/components/schemas/Erasure"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/portal:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    post:
      operationId: openPortal
      security: [{token: [admin]}]
      summary: Make a link to the tenant's portal, which lasts an hour
      responses:
        "200": {description: The link and its token., content: {application/json: {schema: {$ref: "#/components/schemas/PortalLink"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    get:
      operationId: listEndpoints
      security: [{token: [read]}, {portalToken: []}]
      summary: A tenant's endpoints, in order of name
      responses:
        "200": {description: The endpoints., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Endpoint"}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints/{endpoint}:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - $ref: "#/components/parameters/endpointInPath"
    get:
      operationId: getEndpoint
      security: [{token: [read]}, {portalToken: []}]
      summary: One endpoint
      responses:
        "200": {description: The endpoint., content: {application/json: {schema: {$ref: "#/components/schemas/Endpoint"}}}}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: putEndpoint
      security: [{token: [admin]}, {portalToken: []}]
      summary: Add or replace an endpoint
      description: >-
        A document without `secret` keeps the current secrets, or else gets a new `whsec_` one. An event published after the
        response meets the edit. The status is 422 with every fault when the document is not valid.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [document]
              properties:
                document: {oneOf: [{$ref: "#/components/schemas/EndpointDocument"}, {type: string}], description: "The document, or a string that holds it."}
      responses:
        "200": {description: The edit is stored., content: {application/json: {schema: {$ref: "#/components/schemas/EndpointChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeEndpoint
      security: [{token: [admin]}, {portalToken: []}]
      summary: Remove an endpoint
      responses:
        "200": {description: It is removed., content: {application/json: {schema: {$ref: "#/components/schemas/EndpointRemoval"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints/{endpoint}/pause:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - $ref: "#/components/parameters/endpointInPath"
    post:
      operationId: pauseEndpoint
      security: [{token: [operate]}, {portalToken: []}]
      summary: Send nothing to the endpoint, and let its events wait
      responses:
        "200": {description: The edit is stored., content: {application/json: {schema: {$ref: "#/components/schemas/EndpointChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints/{endpoint}/resume:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - $ref: "#/components/parameters/endpointInPath"
    post:
      operationId: resumeEndpoint
      security: [{token: [operate]}, {portalToken: []}]
      summary: End the endpoint's pause, the states down and gone, and a Retry-After
      responses:
        "200": {description: The edit is stored., content: {application/json: {schema: {$ref: "#/components/schemas/EndpointChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints/{endpoint}/rotate:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - $ref: "#/components/parameters/endpointInPath"
    post:
      operationId: rotateSecret
      security: [{token: [admin]}, {portalToken: []}]
      summary: Make a new secret; the last five go on signing, as `previous_secrets`
      responses:
        "200": {description: The edit is stored., content: {application/json: {schema: {$ref: "#/components/schemas/EndpointChange"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/endpoints/{endpoint}/test:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - $ref: "#/components/parameters/endpointInPath"
    post:
      operationId: testEndpoint
      security: [{token: [operate]}, {portalToken: []}]
      summary: Send one event to the endpoint now
      requestBody:
        description: Without a body, the event is a sample of a type that the endpoint takes. A portal token may send no body.
        content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
      responses:
        "200": {description: "The exchange, also when the endpoint failed.", content: {application/json: {schema: {$ref: "#/components/schemas/Test"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/attempts:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    get:
      operationId: listTenantAttempts
      security: [{token: [read]}, {portalToken: []}]
      summary: A tenant's attempts, newest first
      parameters:
        - $ref: "#/components/parameters/endpoint"
        - $ref: "#/components/parameters/event"
        - {name: failed, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/AttemptPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/events/{event}/request:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
      - {name: event, in: path, required: true, description: The `event_id` of an attempt or a dead letter., schema: {type: string}}
    get:
      operationId: renderRequest
      security: [{token: [read]}, {portalToken: []}]
      summary: The request for one of the tenant's events, as the current template renders it
      description: >-
        The status is 404 once the event has left the stream and is in no dead letter.
      responses:
        "200": {description: The request., content: {application/json: {schema: {$ref: "#/components/schemas/RenderedRequest"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/dead:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    get:
      operationId: listTenantLetters
      security: [{token: [read]}, {portalToken: []}]
      summary: A tenant's dead letters, newest first, without their events
      parameters:
        - $ref: "#/components/parameters/endpoint"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterPage"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhooks/{id}/tenants/{tenant}/dead/replay:
    parameters:
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/tenantInPath"
    post:
      operationId: replayTenantLetters
      security: [{token: [operate]}, {portalToken: []}]
      summary: Send a tenant's dead letters again
      description: >-
        It responds within 10 seconds. When `done` and `skipped` add up to less than `total`, repeat it for the rest.
      parameters:
        - $ref: "#/components/parameters/endpoint"
        - $ref: "#/components/parameters/event"
        - $ref: "#/components/parameters/sequence"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/all"
      responses:
        "200": {description: How far it came., content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/endpoint.schema.json:
    get:
      operationId: endpointSchema
      summary: The JSON Schema of an endpoint's document
      responses:
        "200": {description: The schema., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}

  /api/tasks:
    get:
      operationId: listTasks
      summary: This node's latest 100 replays and purges, newest first
      responses:
        "200": {description: The tasks., content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Task"}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/tasks/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      operationId: getTask
      summary: A task's progress, from the node that runs it
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: stopTask
      security: [{token: [operate]}]
      summary: Stop a task; what it has not reached stays as it is
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Problem"}

  /api/session:
    get:
      operationId: getSession
      summary: Whether this request is signed in
      security: []
      responses:
        "200":
          description: The session.
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: signIn
      summary: Exchange a token for a cookie that stands in for it for 12 hours
      security: []
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [token], properties: {token: {type: string}}}}}
      responses:
        "204": {description: The cookie is set.}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: signOut
      summary: Clear the cookie
      security: []
      responses:
        "204": {description: The cookie is cleared.}
        default: {$ref: "#/components/responses/Problem"}
  /api/openapi.json:
    get:
      operationId: getOpenAPI
      summary: This description
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /api/webhook.schema.json:
    get:
      operationId: getWebhookSchema
      summary: The JSON Schema of a webhook's document
      responses:
        "200": {description: The schema., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "`http.token`, which is an admin, or one of `http.tokens`. Each operation names the least role: read, operate or admin."}
    portalToken:
      type: http
      scheme: bearer
      description: >-
        From `openPortal`. It works only with its own webhook's id and tenant in the path. Its responses have an empty `node`,
        `job_id` and `trace_id`, and it gets 429 with `Retry-After` past its tenant's rate limits.
    ingestToken: {type: http, scheme: bearer, description: The setting `http.ingest_token`.}

  parameters:
    id: {name: id, in: path, required: true, description: "A webhook's id or unique name, with `/` written as `%2F`.", schema: {type: string}}
    webhook: {name: webhook, in: query, description: A webhook's id or unique name. The default is all., schema: {type: string}}
    tenantInPath: {name: tenant, in: path, required: true, description: "As events spell it, percent-encoded.", schema: {type: string}}
    endpointInPath: {name: endpoint, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9_-]{1,64}$"}}
    tenant: {name: tenant, in: query, description: A tenant's name., schema: {type: string}}
    endpoint: {name: endpoint, in: query, description: An endpoint's name., schema: {type: string}}
    job: {name: job, in: query, description: A job's id., schema: {type: string}}
    event: {name: event, in: query, description: An event's id., schema: {type: string}}
    sequence: {name: sequence, in: query, description: One dead letter., schema: {type: integer}}
    status: {name: status, in: query, description: "The last response's status code, or 0 for no response.", schema: {type: integer}}
    cause: {name: cause, in: query, description: "A dead letter's `reason`, or its `fault`, such as `timeout`.", schema: {type: string}}
    since: {name: since, in: query, description: "RFC 3339, or how long ago, such as `90m`, `6h` or `2d`.", schema: {type: string}}
    until: {name: until, in: query, description: "As `since`, and not included.", schema: {type: string}}
    through: {name: through, in: query, description: "A tally's `through`: leaves out the letters that came after it.", schema: {type: integer}}
    all: {name: all, in: query, description: Required when nothing but `through` chooses letters., schema: {type: boolean}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 50}}
    cursor: {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}

  responses:
    Problem:
      description: >-
        400 unreadable; 401 no token or a wrong one; 403 another site's request, or a role that is too low; 404 no
        such thing, or the API is off; 409 a concurrent edit, or a webhook that sends nothing; 413 past a size limit;
        422 a document with faults; 429 too many tasks or portal requests; 503 NATS or the webhook's node is unavailable, or this node is busy
        (with `Retry-After`).
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string}
              faults: {$ref: "#/components/schemas/Faults"}
              stored_revision: {type: integer, description: "The edit was stored as this revision, but is not in force."}
    Result:
      description: The edit is stored.
      content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
    Task:
      description: A task. The request that starts one gets 200 when it ends within a second, and otherwise 202.
      content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}

  schemas:
    Document: {type: [object, string], description: "A webhook's document (see /api/webhook.schema.json), or a string that holds one."}
    Event:
      type: object
      description: A job's lifecycle event, as a hammerwork webhook without a template sends it. Other keys are dropped.
      required: [event_type]
      properties:
        event_id: {type: [string, "null"], description: A UUID. The default is a random one.}
        job_id: {type: [string, number]}
        queue_name: {type: string}
        event_type: {type: string, description: "enqueued, started, completed, failed, retried, dead, timed_out, cancelled, archived or restored, or the application's own dotted type in lower case, such as invoice.paid. Only with the latter may job_id and queue_name be left out."}
        priority: {type: [string, "null"], description: "Background, Low, Normal (the default), High or Critical."}
        timestamp: {type: [string, number, "null"], description: The default is now.}
        processing_time_ms: {type: [number, "null"]}
        error: {type: [object, string, "null"], description: "message, error_type, details and retry_attempt."}
        payload: {description: Any JSON.}
        metadata: {type: [object, "null"]}
    Session:
      type: object
      required: [signed_in]
      properties:
        signed_in: {type: boolean}
        name: {type: string, description: The token's name.}
        role: {enum: [read, operate, admin]}
    Faults:
      type: array
      items:
        type: object
        required: [key, message]
        properties:
          key: {type: string, description: "Such as `filter.event_types[1]`; empty for the whole."}
          message: {type: string}
    Overview:
      type: object
      required: [nodes, webhooks, removed, malformed_events, warnings, concerns]
      properties:
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        webhooks: {type: array, items: {$ref: "#/components/schemas/Status"}}
        removed:
          type: array
          description: Webhooks that no longer exist, and still have dead letters.
          items: {type: object, required: [id, dead_letters], properties: {id: {type: string}, dead_letters: {type: integer}}}
        malformed_events: {type: integer}
        warnings: {type: array, items: {type: string}}
        concerns: {type: array, items: {$ref: "#/components/schemas/Concern"}}
    Node:
      type: object
      required: [id, host, version, started, leaving]
      properties:
        id: {type: string}
        host: {type: string}
        version: {type: string}
        started: {type: string, format: date-time}
        leaving: {type: boolean, description: It is handing its webhooks over.}
        protocol: {type: integer, description: Missing for version 0.1.0.}
        missing_secrets: {type: array, items: {type: string}, description: Secrets that webhooks use and this node lacks.}
        rules:
          type: object
          description: The node's own payload and egress settings. All nodes follow the strictest.
          required: [max_payload_size_bytes]
          properties:
            include_payload_default: {type: boolean}
            max_payload_size_bytes: {type: integer}
            encrypted_queues: {type: array, items: {type: string}}
            public_only: {type: boolean}
            allow: {type: array, items: {type: string}}
            deny: {type: array, items: {type: string}}
            customer_allow: {type: array, items: {type: string}}
    Concern:
      type: object
      required: [webhook, reason, message]
      properties:
        webhook: {type: string, description: Empty for the whole deployment.}
        reason:
          type: string
          enum: [down, gone, failing, rejected, storage_error, overflow_full, old_events, dropped_events, filter_errors,
            evicted_dead_letters, dead_letters, no_owner, no_node, malformed_events, events_refused]
        message: {type: string}
    Status:
      type: object
      required: [id, name, state, node, revision, config_error, storage_error, down_since, held_until, pending, backlog,
        oldest_age_secs, dead_letters, dead_letters_evicted, total_attempts, failed_attempts, successful_deliveries,
        failed_deliveries, success_rate, avg_response_time_ms, last_success_at, last_failure_at, dropped_events, filter_errors,
        failing_since, last_error, recent_success_rate, blocked_by, attention, overflow, skipped_events]
      properties:
        id: {type: string}
        name: {type: string}
        state: {enum: [active, paused, disabled, down, gone, invalid]}
        node: {type: string, description: The owner; empty when there is none.}
        revision: {type: integer, description: That of the document in force.}
        config_error: {type: string}
        storage_error: {type: string}
        down_since: {type: [string, "null"], format: date-time}
        held_until: {type: [string, "null"], format: date-time, description: The end of a Retry-After.}
        pending: {type: integer, description: Deliveries taken from the stream and not finished.}
        backlog: {type: integer, description: Events not taken yet.}
        overflow: {type: integer, description: Deliveries in the overflow queue.}
        failing_since: {type: [string, "null"], format: date-time, description: The first failed attempt since the last success.}
        last_error: {type: string}
        recent_success_rate: {type: [number, "null"], minimum: 0, maximum: 1, description: Of the last five minutes' attempts; null without any.}
        blocked_by: {enum: ["", pending_limit, rate_limit, pause, storage]}
        attention: {type: array, items: {type: string}, description: What an operator should act on.}
        skipped_events: {type: integer}
        oldest_age_secs: {type: number}
        dead_letters: {type: integer}
        dead_letters_evicted: {type: integer}
        total_attempts: {type: integer}
        failed_attempts: {type: integer}
        successful_deliveries: {type: integer}
        failed_deliveries: {type: integer}
        success_rate: {type: number, minimum: 0, maximum: 1}
        avg_response_time_ms: {type: number}
        last_success_at: {type: [string, "null"], format: date-time}
        last_failure_at: {type: [string, "null"], format: date-time}
        dropped_events: {type: integer}
        filter_errors: {type: integer}
        digested_events: {type: integer, description: "Events that a digest counted for a summary, if any."}
    Plot:
      type: object
      required: [step_secs, points]
      properties:
        step_secs: {type: number}
        points: {type: array, items: {$ref: "#/components/schemas/Point"}, description: Oldest first. A step that was not sampled has none.}
    Point:
      type: object
      required: [at, delivered_per_second, failed_per_second, latency_ms, backlog]
      properties:
        at: {type: string, format: date-time, description: The end of the step.}
        delivered_per_second: {type: number}
        failed_per_second: {type: number, description: Failed attempts.}
        latency_ms: {type: [number, "null"], description: The mean; null without attempts.}
        backlog: {type: number, description: The most events that were pending or unread.}
    Summary:
      type: object
      required: [id, name, origin, revision, rejected, enabled, paused, event_types, queue_names]
      properties:
        id: {type: string}
        name: {type: string}
        origin: {type: string}
        revision: {type: integer}
        rejected: {type: boolean, description: "The newest revision is not valid, and the rest describes the last good one."}
        enabled: {type: boolean}
        paused: {type: boolean}
        event_types: {type: array, items: {type: string}}
        queue_names: {type: array, items: {type: string}}
    Webhook:
      type: object
      required: [status, origin, document, revision]
      properties:
        status: {$ref: "#/components/schemas/Status"}
        origin: {type: string, description: "The URL's scheme, host and port."}
        document: {type: [object, "null"], description: "The newest valid one, with `[hidden]` for secrets."}
        revision: {type: integer, description: Pass it back when saving.}
        rejected:
          type: object
          description: The newest revision, when it is not valid.
          required: [revision, faults, document]
          properties:
            revision: {type: integer}
            faults: {$ref: "#/components/schemas/Faults"}
            document: {type: [object, "null"], description: "Its keys, and the values that cannot be secret; null when it is not a JSON object."}
    Revision:
      type: object
      required: [revision, time, author, action, rejection, in_force, differences]
      properties:
        revision: {type: integer}
        time: {type: string, format: date-time}
        author: {type: string}
        action: {$ref: "#/components/schemas/AuditAction"}
        rejection: {type: string, description: Why it is not valid.}
        in_force: {type: boolean}
        differences:
          type: array
          description: From the valid revision before it, with secrets hidden. An absent side is null.
          items: {type: object, required: [key, before, after], properties: {key: {type: string}, before: {}, after: {}}}
    SkipCount:
      type: object
      required: [webhook, total]
      properties:
        webhook: {type: string}
        total: {type: integer}
    AuditAction:
      description: "`put` is a write straight to the bucket."
      enum: [created, updated, removed, put, paused, resumed, enabled, disabled, rolled_back, replayed, purged, skipped,
        endpoint_put, endpoint_removed, secret_rotated, tenant_erased]
    AuditPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next: {type: string, description: The cursor of the older ones; empty at the end.}
    AuditEntry:
      type: object
      required: [time, author, via, action, webhook, revision, detail]
      properties:
        time: {type: string, format: date-time}
        author: {type: string, description: "A token's name, or user@host; empty for a write straight to the bucket."}
        via: {enum: [api, cli, portal, ""]}
        action: {$ref: "#/components/schemas/AuditAction"}
        webhook: {type: string}
        revision: {type: integer, description: 0 when the document did not change.}
        detail: {type: string}
    Review:
      type: object
      required: [faults, warnings, preview]
      properties:
        faults: {$ref: "#/components/schemas/Faults"}
        warnings: {type: array, items: {type: string}, description: "What is valid, and probably not meant."}
        preview: {oneOf: [{$ref: "#/components/schemas/Preview"}, {type: "null"}]}
    Result:
      type: object
      required: [id, action, revision, in_force]
      properties:
        id: {type: string}
        action: {enum: [created, updated, unchanged, removed]}
        revision: {type: integer}
        in_force: {type: boolean, description: False when no node runs.}
        replaced_rejected_revision: {type: integer}
        restored_revision: {type: integer, description: The revision that a rollback stored again.}
        warnings: {type: array, items: {type: string}, description: What was stored although it is probably not meant.}
    Preview:
      type: object
      required: [sequence, event_id, job_id, event_type, queue_name, matches, refused_by, body, truncated, error]
      properties:
        sequence: {type: integer}
        event_id: {type: string}
        job_id: {type: string}
        event_type: {type: string}
        queue_name: {type: string}
        event: {$ref: "#/components/schemas/Event"}
        matches: {type: boolean}
        refused_by: {type: string, description: "The key of the filter. In a check, also `tenant` or `url`, for an event without a value for it."}
        target: {type: string, description: "The path and query of a URL with placeholders. Only their values show."}
        headers: {type: array, items: {$ref: "#/components/schemas/Header"}, description: "The headers with placeholders, each cut at 1 KiB."}
        body_format: {type: string, description: When the document states it.}
        compression: {type: string, description: When the document states it. The body is shown before compression.}
        body: {type: string}
        batched: {type: boolean, description: Events share requests. The body is a batch of this one alone.}
        summary: {type: string, description: "The body of a summary of this event alone, for a webhook with a digest."}
        truncated: {type: boolean, description: The body is cut at 64 KiB.}
        error: {type: string, description: "The event is unreadable, or `when` or a template failed on it."}
    Test:
      type: object
      required: [webhook, node, delivered, request, response, duration_ms]
      properties:
        webhook: {type: string}
        node: {type: string}
        delivered: {type: boolean}
        request: {$ref: "#/components/schemas/Request"}
        response: {$ref: "#/components/schemas/Response"}
        duration_ms: {type: number}
    Request:
      type: object
      required: [method, origin, headers, body]
      properties:
        method: {type: string}
        origin: {type: string}
        target: {type: string, description: "The path and query of a URL with placeholders. Only their values show."}
        headers: {type: [array, "null"], items: {$ref: "#/components/schemas/Header"}}
        body: {type: string}
    Header:
      type: object
      required: [name, value]
      properties:
        name: {type: string}
        value: {type: string}
    Response:
      type: object
      required: [status_code, fault, error, body]
      properties:
        status_code: {type: integer, description: 0 when there was no response.}
        fault: {type: string, description: The kind of failure; empty on success.}
        error: {type: string}
        body: {type: string}
    AttemptPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
        next: {type: string, description: The cursor of the older ones; empty at the end.}
    Attempt:
      type: object
      required: [time, webhook, node, event_id, job_id, attempt, replay, outcome, duration_ms, trace_id, status_code, fault,
        error, body]
      properties:
        time: {type: string, format: date-time}
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string}
        origin: {type: string, description: Of a callback URL.}
        node: {type: string}
        event_id: {type: string}
        job_id: {type: string}
        attempt: {type: integer}
        replay: {type: boolean}
        outcome: {enum: [delivered, waiting, dead]}
        duration_ms: {type: number}
        trace_id: {type: string}
        batch: {type: integer, description: "How many events the request carried, for a webhook that sends batches."}
        status_code: {type: integer, description: 0 when there was no response.}
        fault: {type: string, description: The kind of failure; empty on success.}
        error: {type: string}
        body: {type: string}
    DeadLetterPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/DeadLetter"}}
        next: {type: string, description: The cursor of the older ones; empty at the end.}
    DeadLetter:
      type: object
      required: [sequence, time, webhook, event_id, job_id, reason, attempts, replay, status_code, fault, error, body]
      properties:
        sequence: {type: integer}
        time: {type: string, format: date-time}
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string}
        origin: {type: string, description: Of a callback URL.}
        event_id: {type: string}
        job_id: {type: string}
        reason: {enum: [attempts_exhausted, status_not_retried, render_failed, webhook_removed, expired, endpoint_removed, invalid_url, overflow_full]}
        attempts: {type: integer}
        replay: {type: boolean}
        status_code: {type: integer, description: 0 when there was no response.}
        fault: {type: string, description: The kind of failure; empty on success.}
        error: {type: string}
        body: {type: string}
        cut: {type: array, items: {enum: [response, payload, event]}, description: The parts that were cut in order to store the letter.}
        event: {$ref: "#/components/schemas/Event"}
    Tally:
      type: object
      required: [total, causes, through]
      properties:
        total: {type: integer}
        causes: {type: array, items: {$ref: "#/components/schemas/Cause"}}
        through: {type: integer, description: The newest letter's sequence.}
        until: {type: string, format: date-time, description: Just after the newest letter was stored. Pass it on with `through`.}
    Cause:
      type: object
      required: [webhook, reason, status_code, fault, count, first, last]
      properties:
        webhook: {type: string}
        reason: {enum: [attempts_exhausted, status_not_retried, render_failed, webhook_removed, expired, endpoint_removed, invalid_url, overflow_full]}
        status_code: {type: integer}
        fault: {type: string}
        count: {type: integer}
        first: {type: string, format: date-time}
        last: {type: string, format: date-time}
    Task:
      type: object
      required: [id, kind, state, started, webhook, total, done, skipped]
      properties:
        id: {type: string}
        kind: {enum: [replay_dead, purge_dead, replay_events]}
        state: {enum: [running, finished, stopped, failed]}
        started: {type: string, format: date-time}
        webhook: {type: string}
        total: {type: integer, description: 0 while it is still counting.}
        done: {type: integer, description: "Deleted, or stored for sending. A replay that fails becomes a dead letter again."}
        skipped: {type: integer, description: "Gone or refused by the filter when their turn came, or for an endpoint that is removed or has no room."}
        waiting: {type: string, description: Why nothing moves at present.}
        error: {type: string}
    Explanation:
      type: object
      required: [id, events, omitted, malformed, events_since, attempts_since, notes]
      properties:
        id: {type: string}
        events: {type: array, items: {$ref: "#/components/schemas/Story"}, description: "The newest 100, oldest first."}
        omitted: {type: integer}
        malformed: {type: array, items: {$ref: "#/components/schemas/Malformed"}}
        events_since: {type: [string, "null"], format: date-time, description: "How far back the stream reaches, once it has lost something."}
        attempts_since: {type: [string, "null"], format: date-time, description: The same for the attempt log.}
        notes: {type: array, items: {type: string}, description: What the stores cannot tell.}
    Story:
      type: object
      required: [event_id, job_id, in_stream, event_type, queue_name, sequence, published, webhooks]
      properties:
        event_id: {type: string}
        job_id: {type: string}
        in_stream: {type: boolean}
        event_type: {type: string}
        queue_name: {type: string}
        sequence: {type: integer}
        published: {type: [string, "null"], format: date-time}
        is_summary: {type: boolean, description: "A webhook's digest made the event, which was never in the stream."}
        webhooks: {type: array, items: {$ref: "#/components/schemas/Answer"}}
    Answer:
      type: object
      required: [webhook, verdict, detail]
      properties:
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string}
        origin: {type: string, description: Of a callback URL.}
        verdict: {enum: [delivered, summarized, waiting, pending, backlog, dead, filtered, disabled, too_early, dropped, skipped, unknown]}
        detail: {type: string, description: The whole answer as a sentence.}
        time: {type: string, format: date-time}
        attempts: {type: integer}
        status_code: {type: integer}
        reason: {type: string}
        dead_letter: {type: integer, description: "The letter's sequence, while it is stored."}
        refused_by: {type: string}
        revision: {type: integer}
        summary: {type: string, description: "The event id of the summary that counts the event. The other fields are then the summary's."}
    Malformed:
      type: object
      required: [sequence, time, subject, cause, data]
      properties:
        sequence: {type: integer}
        time: {type: string, format: date-time}
        subject: {type: string}
        cause: {type: string}
        data: {type: string, description: Its first 4 KiB.}
    EndpointDocument:
      type: object
      required: [url]
      properties:
        url: {type: string}
        secret: {type: string}
        previous_secrets: {type: array, items: {type: string}}
        event_types: {type: array, items: {type: string}}
        headers: {type: object, additionalProperties: {type: string}}
        description: {type: string}
        enabled: {type: boolean}
        paused: {type: boolean}
        rate_limit: {type: object, required: [per_second], properties: {per_second: {type: number}, burst: {type: integer}}}
    Endpoint:
      type: object
      required: [webhook, tenant, endpoint, origin, document, revision, updated, config_error, state, failing_since, last_error,
        pending, overflow]
      properties:
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string, description: Its name.}
        origin: {type: string, description: "The URL's scheme, host and port."}
        document:
          oneOf: [{$ref: "#/components/schemas/EndpointDocument"}, {type: "null"}]
          description: The one in force. Only an admin or a portal token sees its secrets, header values and path.
        revision: {type: integer}
        updated: {type: string, format: date-time}
        config_error: {type: string, description: "Why the newest revision is not in force, or the endpoint cannot be used."}
        unsent_event_types: {type: array, items: {type: string}, description: "Those of its `event_types` that the webhook never sends, if any."}
        state: {enum: [active, paused, disabled, down, gone, invalid, unknown], description: "`unknown` when no node answered."}
        failing_since: {type: [string, "null"], format: date-time}
        last_error: {type: string}
        pending: {type: integer}
        overflow: {type: integer}
    EndpointChange:
      type: object
      required: [action, webhook, tenant, endpoint, origin, document, revision, updated, config_error, state, failing_since, last_error,
        pending, overflow]
      properties:
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string, description: Its name.}
        origin: {type: string, description: "The URL's scheme, host and port."}
        document:
          oneOf: [{$ref: "#/components/schemas/EndpointDocument"}, {type: "null"}]
          description: The one in force. Only an admin or a portal token sees its secrets, header values and path.
        revision: {type: integer}
        updated: {type: string, format: date-time}
        config_error: {type: string, description: "Why the newest revision is not in force, or the endpoint cannot be used."}
        unsent_event_types: {type: array, items: {type: string}, description: "Those of its `event_types` that the webhook never sends, if any."}
        state: {enum: [active, paused, disabled, down, gone, invalid, unknown], description: "`unknown` when no node answered."}
        failing_since: {type: [string, "null"], format: date-time}
        last_error: {type: string}
        pending: {type: integer}
        overflow: {type: integer}
        action: {enum: [created, updated, unchanged]}
    EndpointRemoval:
      type: object
      required: [action, webhook, tenant, endpoint]
      properties:
        action: {enum: [removed]}
        webhook: {type: string}
        tenant: {type: string}
        endpoint: {type: string}
    Tenant:
      type: object
      required: [webhook, tenant, event_types, endpoints, dead_letters]
      properties:
        webhook: {type: string}
        tenant: {type: string}
        event_types: {type: array, items: {type: string}, description: "Those of the webhook's filter, or else the ten of jobs."}
        endpoints: {type: array, items: {$ref: "#/components/schemas/Endpoint"}}
        dead_letters: {type: integer}
    TenantPage:
      type: object
      required: [items, next]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/TenantSummary"}}
        next: {type: string, description: The cursor of the next page; empty when there is none.}
    TenantSummary:
      type: object
      required: [tenant, endpoints, failing, pending, overflow, dead_letters]
      properties:
        tenant: {type: string}
        endpoints: {type: integer}
        failing: {type: [integer, "null"], description: Endpoints that fail. This and the next two are null when they are not known.}
        pending: {type: [integer, "null"]}
        overflow: {type: [integer, "null"]}
        dead_letters: {type: integer}
    Erasure:
      type: object
      required: [webhook, tenant, endpoints, dead_letters]
      properties:
        webhook: {type: string}
        tenant: {type: string}
        endpoints: {type: integer}
        dead_letters: {type: integer}
    PortalLink:
      type: object
      required: [url, token, expires_at]
      properties:
        url: {type: string, description: "`/portal`, with `token`, `webhook` and `tenant` in its fragment."}
        token: {type: string}
        expires_at: {type: string, format: date-time}
    RenderedRequest:
      type: object
      required: [event_id, event_type, method, content_type, body, truncated]
      properties:
        event_id: {type: string}
        event_type: {type: string}
        method: {type: string}
        content_type: {type: string}
        body: {type: string, description: Not compressed.}
        truncated: {type: boolean, description: The body is cut at 64 KiB.}
    Progress:
      type: object
      required: [webhook, total, done, skipped]
      properties:
        webhook: {type: string}
        total: {type: integer}
        done: {type: integer, description: Stored for sending.}
        skipped: {type: integer}
