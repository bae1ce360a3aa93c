import { Action } from "../kit/action";
import { TestView } from "../kit/exchange";
import { plural } from "../kit/format";
import { Icon } from "../kit/icon";
import { confirm, openDialog, toast } from "../kit/overlays";
import { refreshAll } from "../kit/resource";
import { stamp } from "../kit/time";
import { Badge, Empty, Facts, Notice, type Tone } from "../kit/widgets";
import { openEditor } from "./editor";
import { type Endpoint, type EndpointProps, type Schema, type TenantProps, documentOf, endpointPath, titleOf } from "./scope";
import { Secret } from "./secret";

const states: Record<Endpoint["state"] | "failing" | "allPaused" | "allDisabled", { tone: Tone; label: string; meaning?: string }> = {
  active: { tone: "good", label: "active" },
  failing: { tone: "warn", label: "failing" },
  down: { tone: "bad", label: "not working", meaning: "Events wait, and are sent once the endpoint works again." },
  gone: { tone: "bad", label: "stopped", meaning: "The endpoint responded 410 Gone. Events wait until you resume or edit it." },
  paused: { tone: "warn", label: "paused", meaning: "Events wait, and are sent when you resume." },
  disabled: { tone: "quiet", label: "turned off", meaning: "Events are neither sent nor kept. Edit the endpoint to turn it on." },
  invalid: { tone: "bad", label: "not valid", meaning: "Nothing is sent until the endpoint's settings are corrected." },
  allPaused: { tone: "warn", label: "on hold", meaning: "The sender has paused these webhooks. Events wait, and are sent afterwards." },
  allDisabled: {
    tone: "quiet",
    label: "turned off",
    meaning: "The sender has turned these webhooks off. Events are neither sent nor kept.",
  },
  unknown: { tone: "quiet", label: "status unknown" },
};

/** An endpoint is also paused or disabled while its webhook is, which its own controls cannot change. */
function stateOf(endpoint: Endpoint) {
  const { state, failing_since } = endpoint;
  if (state === "paused" && !documentOf(endpoint)?.paused) return states.allPaused;
  if (state === "disabled" && documentOf(endpoint)?.enabled !== false) return states.allDisabled;
  return states[state === "active" && failing_since ? "failing" : state];
}

function Trouble({ endpoint }: { endpoint: Endpoint }) {
  const { tone, meaning } = stateOf(endpoint);
  const { failing_since, last_error, config_error, unsent_event_types: unsent } = endpoint;
  const lines = [
    failing_since && `Failing since ${stamp(failing_since)}: ${last_error}`,
    config_error,
    unsent && `These events are never sent: ${unsent.join(", ")}. Check their names.`,
    meaning,
  ].filter(Boolean);
  return lines.length ? <Notice tone={meaning ? tone : "warn"}>{lines.join("\n")}</Notice> : null;
}

async function sendTest({ scope, endpoint }: EndpointProps, signal: AbortSignal) {
  const test = await scope.client.send<Schema["Test"]>("POST", endpointPath(scope, endpoint.endpoint, "/test"), {
    signal,
    timeoutSecs: 135,
  });
  const request = { ...test.request, origin: documentOf(endpoint)?.url ?? test.request.origin, target: "" };
  void openDialog("Test event", <TestView test={{ ...test, request }} />);
}

async function flip({ scope, endpoint }: EndpointProps, verb: "pause" | "resume") {
  await scope.client.send("POST", endpointPath(scope, endpoint.endpoint, `/${verb}`));
  await refreshAll();
}

async function remove({ scope, endpoint }: EndpointProps) {
  const content = (
    <p>
      Nothing more is sent to {titleOf(endpoint)}, and its signing secret is erased. Events that still wait for it count as failed. This
      cannot be undone.
    </p>
  );
  if (!(await confirm({ title: "Delete this endpoint?", content, verb: "Delete", look: "danger" }))) return;
  await scope.client.send("DELETE", endpointPath(scope, endpoint.endpoint));
  await refreshAll();
  toast("good", "Deleted the endpoint.");
}

function Controls(props: TenantProps & EndpointProps) {
  const { scope, endpoint } = props;
  const isHeld = ["paused", "down", "gone"].includes(endpoint.state);
  return (
    <footer class="row">
      {endpoint.document && (
        <Action look="small" icon="send" run={(signal) => sendTest(props, signal)}>
          Send a test
        </Action>
      )}
      {endpoint.document && endpoint.state !== "disabled" && stateOf(endpoint) !== states.allPaused && (
        <Action look="small" icon={isHeld ? "play" : "pause"} run={() => flip(props, isHeld ? "resume" : "pause")}>
          {endpoint.state === "down" ? "Try now" : isHeld ? "Resume" : "Pause"}
        </Action>
      )}
      {scope.canEdit && (
        <>
          <button class="button small" onClick={() => openEditor(props, endpoint)}>
            Edit
          </button>
          <Action look="small danger last" run={() => remove(props)}>
            Delete…
          </Action>
        </>
      )}
    </footer>
  );
}

function EndpointCard(props: TenantProps & EndpointProps) {
  const { scope, endpoint } = props;
  const [document, state, waiting] = [documentOf(endpoint), stateOf(endpoint), endpoint.pending + endpoint.overflow];
  return (
    <section class="card endpoint">
      <header class="row spread">
        <h2 class="whole">{titleOf(endpoint)}</h2>
        <Badge tone={state.tone} dotted>
          {state.label}
        </Badge>
      </header>
      <div class="padded stack">
        <Trouble endpoint={endpoint} />
        <Facts
          of={{
            URL: document && <code>{document.url}</code>,
            Events: document && (document.event_types?.join(", ") || "All"),
            Waiting: waiting > 0 && plural(waiting, "event"),
            "Signing secret": document && scope.canEdit && <Secret {...props} />,
            Id: <code>{endpoint.endpoint}</code>,
          }}
        />
      </div>
      {scope.canOperate && <Controls {...props} />}
    </section>
  );
}

export function EndpointsTab(props: TenantProps) {
  const { scope, tenant } = props;
  const add = scope.canEdit && (
    <button class="button primary" onClick={() => openEditor(props)}>
      <Icon name="plus" />
      New endpoint
    </button>
  );
  if (tenant.endpoints.length === 0)
    return (
      <div class="card">
        <Empty icon="send" title="No endpoints yet" action={add}>
          An endpoint is a URL on your server. Add one, and it gets a request each time an event happens.
        </Empty>
      </div>
    );
  return (
    <>
      <div class="row spread">
        <p class="muted">Events are sent to each of these URLs.</p>
        {add}
      </div>
      {tenant.endpoints.map((endpoint) => (
        <EndpointCard key={endpoint.endpoint} {...props} endpoint={endpoint} />
      ))}
    </>
  );
}
