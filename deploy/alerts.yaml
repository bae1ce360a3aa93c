# Prometheus alert rules for one Jethook fleet. Test them with
#   promtool test rules deploy/alerts_test.yaml
#
# jethook_attention is 1 for each reason why `dispatcher status --check` fails, so
# these rules hold no thresholds of their own. Every node reports the whole fleet.

groups:
  - name: jethook.webhooks
    rules:
      - alert: JethookWebhookDown
        expr: max by (webhook) (jethook_attention{reason="down"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} is down"
          description: "Its endpoint accepts nothing, and its events wait. See: dispatcher log --hook {{ $labels.webhook }} --failed"

      - alert: JethookWebhookFailing
        expr: max by (webhook) (jethook_attention{reason="failing"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Every attempt of webhook {{ $labels.webhook }} fails"
          description: "See last_error in: dispatcher status {{ $labels.webhook }}"

      - alert: JethookWebhookGone
        expr: max by (webhook) (jethook_attention{reason="gone"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} answered 410 Gone"
          description: "Nothing is sent until its document changes, or: dispatcher hook resume {{ $labels.webhook }}"

      - alert: JethookWebhookUnowned
        expr: max by (webhook) (jethook_attention{reason="no_owner"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "No node serves webhook {{ $labels.webhook }}"
          description: "Its events wait. A takeover ends this within seconds; if it lasts, see the logs of the nodes."

      - alert: JethookBacklogAgeing
        expr: max by (webhook) (jethook_attention{reason="old_events"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} has events that are over 5 minutes old"
          description: "Those that leave the stream unread are dropped. See: dispatcher status {{ $labels.webhook }}"

      - alert: JethookOverflowFull
        expr: max by (webhook) (jethook_attention{reason="overflow_full"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The overflow queue of webhook {{ $labels.webhook }} is full"
          description: "Events may be dropped. Raise storage.overflow_bytes, or: dispatcher hook skip {{ $labels.webhook }}"

      - alert: JethookEventsDropped
        expr: max by (webhook) (jethook_attention{reason="dropped_events"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "Webhook {{ $labels.webhook }} has lost events"
          description: "They left the stream unread. Mend or resume the webhook, or raise events.max_buffer_size and events.max_buffer_bytes."

      - alert: JethookFilterFailing
        expr: max by (webhook) (jethook_attention{reason="filter_errors"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The filter of webhook {{ $labels.webhook }} fails on some events"
          description: "They are not sent. The node's log has the cause. Mend filter.when, and then replay them."

      - alert: JethookDeadLetters
        expr: max by (webhook) (jethook_attention{reason="dead_letters"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} has dead letters"
          description: "Replay or purge them. See: dispatcher dead list {{ $labels.webhook }}"

      - alert: JethookDeadLettersEvicted
        expr: max by (webhook) (jethook_attention{reason="evicted_dead_letters"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Dead letters of webhook {{ $labels.webhook }} were evicted"
          description: "They can no longer be replayed. Raise storage.dead_letter_bytes, or purge some."

      - alert: JethookDocumentRejected
        expr: max by (webhook) (jethook_attention{reason="rejected"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "The latest document of webhook {{ $labels.webhook }} does not run"
          description: "It is invalid, or a secret is missing. See: dispatcher status {{ $labels.webhook }}"

      - alert: JethookStorageFailing
        expr: max by (webhook) (jethook_attention{reason="storage_error"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "NATS refuses the records of webhook {{ $labels.webhook }}"
          description: "Nothing is acknowledged until they are stored. See: dispatcher status {{ $labels.webhook }}"

  - name: jethook.nodes
    rules:
      # With no node left, nothing reports the reason.
      - alert: JethookNoNodeRunning
        expr: max(jethook_attention{reason="no_node"}) == 1 or absent(jethook_node_ready == 1)
        labels: {severity: critical}
        annotations:
          summary: "No Jethook node is running and ready"
          description: "Nothing is delivered. Events wait in the stream until it overflows."

      - alert: JethookEventsRefused
        expr: max(jethook_attention{reason="events_refused"}) == 1
        labels: {severity: critical}
        annotations:
          summary: "NATS stores no events"
          description: "A write to the event stream has failed. Free disk space, then restart NATS. See: dispatcher status"

      - alert: JethookStatusUnreadable
        expr: min(jethook_attention{reason="unreadable"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "No Jethook node can read the status"
          description: "The alerts on webhooks cannot fire meanwhile. See why with: dispatcher status"

      - alert: JethookMalformedEvents
        expr: max(jethook_attention{reason="malformed_events"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Malformed events were published"
          description: "No webhook gets them. See: dispatcher dead list --malformed"

      # This one follows a node's /readyz. The fleet may be well without that node.
      - alert: JethookNodeNotReady
        expr: jethook_node_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Jethook node {{ $labels.instance }} is not ready"
          description: "It cannot work with NATS. Its /readyz says why."
