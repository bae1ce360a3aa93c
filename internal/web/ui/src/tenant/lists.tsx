// A tenant's attempts and dead letters.
import type { ComponentChildren } from "preact";
import { Action } from "../kit/action";
import { useQuery } from "../kit/address";
import { count, milliseconds } from "../kit/format";
import { confirm } from "../kit/overlays";
import { Pager, setFilter } from "../kit/pager";
import { type Column, Table } from "../kit/table";
import { When } from "../kit/time";
import { Badge, Card, Choices, Clipped, Empty, SearchBox } from "../kit/widgets";
import { type Delivery, endpointTitle, replay, responseOf, showDelivery } from "./delivery";
import { type Schema, type TenantProps, titleOf } from "./scope";

type Attempt = Schema["Attempt"];
type Letter = Schema["DeadLetter"];

/** The first columns of both lists. The time opens a dialog, which adds `facts`. */
const commonColumns = <Row extends Delivery>(props: TenantProps, facts: (row: Row) => Record<string, ComponentChildren>): Column<Row>[] => [
  {
    title: "Time",
    cell: (row) => (
      <button class="link" onClick={() => showDelivery(props, row, facts(row))}>
        <When time={row.time} />
      </button>
    ),
  },
  { title: "Endpoint", cell: (row) => <Clipped look="endpoint-title" text={endpointTitle(props.tenant, row)} /> },
  { title: "Event id", look: "optional", cell: (row) => <Clipped look="mono muted" text={row.event_id} /> },
  { title: "Response", cell: responseOf },
];

function EndpointFilter({ tenant }: TenantProps) {
  const { endpoint = "" } = useQuery();
  return tenant.endpoints.length > 1 || endpoint ? (
    <select aria-label="Endpoint" value={endpoint} onChange={(event) => setFilter({ endpoint: event.currentTarget.value })}>
      <option value="">All endpoints</option>
      {tenant.endpoints.map((other) => (
        <option key={other.endpoint} value={other.endpoint}>
          {titleOf(other).slice(0, 40)}
        </option>
      ))}
    </select>
  ) : null;
}

const outcomes = { delivered: ["good", "delivered"], waiting: ["warn", "will retry"], dead: ["bad", "gave up"] } as const;

const outcomeOf = ({ outcome }: Attempt) => (
  <Badge tone={outcomes[outcome][0]} dotted>
    {outcomes[outcome][1]}
  </Badge>
);

const numberOf = (attempt: Attempt) => `${attempt.attempt}${attempt.replay ? " (replay)" : ""}`;
const durationOf = (attempt: Attempt) => milliseconds(attempt.duration_ms);

export function AttemptsTab(props: TenantProps) {
  const { endpoint, event, failed } = useQuery();
  const isFiltered = Boolean(endpoint || event || failed);
  const columns: Column<Attempt>[] = [
    ...commonColumns<Attempt>(props, (row) => ({ Outcome: outcomeOf(row), Attempt: numberOf(row), Took: durationOf(row) })),
    { title: "Outcome", look: "secondary", cell: outcomeOf },
    { title: "Attempt", look: "number secondary", cell: numberOf },
    { title: "Took", look: "number secondary", cell: durationOf },
  ];
  const controls = (
    <div class="row filters">
      <SearchBox label="Event id" value={event} onChange={(event) => setFilter({ event })} />
      <Choices label="Show" options={{ "": "All", true: "Failed" }} value={failed} onChange={(failed) => setFilter({ failed })} />
      <EndpointFilter {...props} />
    </div>
  );
  const none = isFiltered ? (
    <Empty icon="search" title="Nothing matched">
      No attempt passed this filter when the list was loaded. Refresh to search again.
    </Empty>
  ) : (
    <Empty icon="inbox" title="Nothing sent yet">
      Each attempt to send an event shows here, with its request and response. Tests are not listed.
    </Empty>
  );
  return (
    <Card controls={controls}>
      <Pager<Attempt>
        client={props.scope.client}
        path={`${props.scope.path}/attempts`}
        query={{ endpoint, event: event?.trim(), failed }}
        isLive={!isFiltered}
      >
        {(attempts) =>
          attempts.length ? (
            <Table columns={columns} rows={attempts} keyOf={(row) => `${row.endpoint} ${row.event_id} ${row.time}`} />
          ) : (
            none
          )
        }
      </Pager>
    </Card>
  );
}

const reasons: Record<Letter["reason"], string> = {
  attempts_exhausted: "Every attempt failed",
  status_not_retried: "This response is not retried",
  expired: "It waited too long",
  overflow_full: "Too many events were waiting",
  endpoint_removed: "The endpoint was deleted",
  invalid_url: "The URL cannot be used",
  render_failed: "The sender could not make the request",
  webhook_removed: "The sender removed these webhooks",
};

export function DeadLettersTab(props: TenantProps) {
  const { scope, tenant } = props;
  const { endpoint } = useQuery();
  const columns: Column<Letter>[] = [
    ...commonColumns<Letter>(props, (row) => ({ Reason: reasons[row.reason], Attempts: count(row.attempts) })),
    { title: "Reason", look: "secondary", cell: (row) => reasons[row.reason] },
    { title: "Attempts", look: "number secondary", cell: (row) => count(row.attempts) },
  ];
  if (scope.canOperate)
    columns.push({
      title: "Action",
      heading: <span class="unseen">Action</span>,
      look: "number secondary",
      cell: ({ sequence }) => (
        <Action look="small" icon="replay" run={() => replay(scope, { sequence })}>
          Replay
        </Action>
      ),
    });

  async function replayAll() {
    const title = endpoint ? "Replay this endpoint's failed events?" : "Replay all failed events?";
    const content = (
      <p>Each is sent again to the endpoint that it failed at, with the same event id. Any that fail again come back here.</p>
    );
    if (await confirm({ title, content, verb: "Replay" })) await replay(scope, { endpoint, all: true });
  }

  const controls = (
    <>
      <p class="muted">These events were not delivered, and are no longer retried.</p>
      <div class="row filters">
        <EndpointFilter {...props} />
        {scope.canOperate && tenant.dead_letters > 0 && (
          <Action look="primary" icon="replay" run={replayAll}>
            Replay all…
          </Action>
        )}
      </div>
    </>
  );
  return (
    <Card controls={controls}>
      <Pager<Letter> client={scope.client} path={`${scope.path}/dead`} query={{ endpoint }} isLive>
        {(letters) =>
          letters.length ? (
            <Table columns={columns} rows={letters} keyOf={(row) => row.sequence} />
          ) : (
            <Empty icon="check" title="No failed events">
              An event that cannot be delivered is kept here, so that you can replay it.
            </Empty>
          )
        }
      </Pager>
    </Card>
  );
}
