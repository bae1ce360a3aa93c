// One attempt or dead letter, with its request and response.
import type { ComponentChildren } from "preact";
import { Action } from "../kit/action";
import { type Query, hasStatus } from "../kit/client";
import { ResponseBadge, ResponseBody } from "../kit/exchange";
import { count, plural } from "../kit/format";
import { Loaded } from "../kit/loading";
import { closeDialogs, openDialog, toast } from "../kit/overlays";
import { refreshAll, useResource } from "../kit/resource";
import { moment } from "../kit/time";
import { Badge, Code, Facts, Section } from "../kit/widgets";
import { type Schema, type Scope, type Tenant, type TenantProps, documentOf, titleOf } from "./scope";

export type Delivery = Schema["Attempt"] | Schema["DeadLetter"];

const endpointOf = ({ endpoints }: Tenant, delivery: Delivery) => endpoints.find((other) => other.endpoint === delivery.endpoint);

export function endpointTitle(tenant: Tenant, delivery: Delivery) {
  const endpoint = endpointOf(tenant, delivery);
  return endpoint ? titleOf(endpoint) : `${delivery.endpoint} (deleted)`;
}

export const responseOf = (delivery: Delivery) =>
  "attempts" in delivery && delivery.attempts === 0 ? <Badge tone="quiet">not sent</Badge> : <ResponseBadge of={delivery} />;

export async function replay({ client, path }: Scope, query: Query) {
  const { total, done, skipped } = await client.send<Schema["Progress"]>("POST", `${path}/dead/replay`, { query });
  await refreshAll();
  const left = total - done - skipped;
  if (total === 0) toast("info", "There is nothing to replay. It may have been replayed already.");
  else if (done === total) toast("good", `Queued ${plural(done, "event")} to be sent again.`);
  else
    toast(
      "warn",
      `Queued ${count(done)} of ${plural(total, "event")}. ${left ? "Replay again for the rest." : "The rest stay here, such as those of an endpoint that is deleted."}`,
    );
}

function Request({ scope, tenant, delivery }: TenantProps & { delivery: Delivery }) {
  const path = `${scope.path}/events/${encodeURIComponent(delivery.event_id)}/request`;
  const endpoint = endpointOf(tenant, delivery);
  const url = (endpoint && documentOf(endpoint)?.url) ?? "";
  const load = (signal: AbortSignal) =>
    scope.client
      .get<Schema["RenderedRequest"]>(path, { signal, timeoutSecs: 135 })
      .catch((error) => (hasStatus(error, 404) ? null : Promise.reject(error)));
  return (
    <Section title="Request">
      <Loaded resource={useResource(path, load)}>
        {(request) =>
          request ? (
            <>
              <Code text={`${request.method} ${url}\nContent-Type: ${request.content_type}\nwebhook-id: ${request.event_id}`} />
              <Code text={request.body} />
              <small>
                Rebuilt from the stored “{request.event_type}” event, with the current settings. Signatures are not kept.
                {request.truncated && " Only the start of the body is shown."}
              </small>
            </>
          ) : (
            <p class="muted">The request cannot be shown. Its event may no longer be stored.</p>
          )
        }
      </Loaded>
    </Section>
  );
}

/** `facts` are those that only an attempt or only a dead letter has. */
export function showDelivery({ scope, tenant }: TenantProps, delivery: Delivery, facts: Record<string, ComponentChildren>) {
  const isDead = !("outcome" in delivery) || delivery.outcome === "dead";
  void openDialog(
    "Delivery",
    <>
      <Facts
        of={{
          Endpoint: endpointTitle(tenant, delivery),
          Time: moment(delivery.time),
          ...facts,
          Response: responseOf(delivery),
          Error: delivery.error,
        }}
      />
      <ResponseBody of={delivery} />
      <Request scope={scope} tenant={tenant} delivery={delivery} />
      {isDead && scope.canOperate && (
        <div class="row actions">
          <Action
            look="primary"
            icon="replay"
            run={() => (closeDialogs(), replay(scope, { event: delivery.event_id, endpoint: delivery.endpoint }))}
          >
            Replay
          </Action>
        </div>
      )}
    </>,
  );
}
