import { Action } from "../../kit/action";
import { useQuery } from "../../kit/address";
import type { Query } from "../../kit/client";
import { ResponseBadge } from "../../kit/exchange";
import { count, plural, words } from "../../kit/format";
import { confirm, toast } from "../../kit/overlays";
import { Pager, TimeFilter, setFilter } from "../../kit/pager";
import { type Column, Table } from "../../kit/table";
import { When } from "../../kit/time";
import { Card, Clipped, Empty, SearchBox } from "../../kit/widgets";
import { type Schema, api, searchTimeoutSecs, useRole } from "../api";
import { ReplayButton, showLetter } from "../letter";
import { JobLink } from "../links";
import { startTask } from "../tasks";
import { tenantColumns } from "../tenants/column";

type Letter = Schema["DeadLetter"];

const columns: Column<Letter>[] = [
  {
    title: "Died",
    cell: (letter) => (
      <button class="link" onClick={() => showLetter(letter)}>
        <When time={letter.time} />
      </button>
    ),
  },
  { title: "Job", cell: (letter) => <JobLink id={letter.job_id} /> },
  { title: "Reason", look: "secondary", cell: (letter) => words(letter.reason) },
  { title: "Response", cell: (letter) => <ResponseBadge of={letter} /> },
  { title: "Body", look: "optional", cell: (letter) => <Clipped look="muted" text={letter.body || letter.error} /> },
  { title: "Attempts", look: "number optional", cell: (letter) => count(letter.attempts) },
];

const replayColumn: Column<Letter> = {
  title: "Action",
  heading: <span class="unseen">Action</span>,
  look: "number secondary",
  cell: ({ webhook, sequence }) => <ReplayButton webhook={webhook} sequence={sequence} />,
};

const causeColumns: Column<Schema["Cause"]>[] = [
  { title: "Reason", cell: (cause) => words(cause.reason) },
  { title: "Response", cell: (cause) => <ResponseBadge of={cause} /> },
  { title: "Letters", look: "number", cell: (cause) => count(cause.count) },
];

const causes = {
  "": "Any cause",
  status: "Error status",
  unsuccessful: "Failed success_when",
  redirect: "Redirect",
  timeout: "Timeout",
  network: "Connection reset",
  connect: "Could not connect",
  dns: "DNS failure",
  tls: "TLS failure",
  protocol: "Not HTTP",
  egress: "Address refused",
  token: "No OAuth2 token",
  render_failed: "Template failed",
  attempts_exhausted: "Out of attempts",
  expired: "Expired",
  overflow_full: "Overflow queue full",
  invalid_url: "Invalid callback URL",
  endpoint_removed: "Endpoint removed",
  webhook_removed: "Webhook removed",
};

const bulk = {
  replay: {
    verb: "Replay",
    look: "primary",
    effect: "They are sent again with the current settings and their own webhook-id. Any that fail come back here.",
  },
  purge: { verb: "Delete", look: "danger", effect: "They are deleted for good, and never sent." },
} as const;

const isStated = (filter: Query) => Object.values(filter).some(Boolean);

/** Counts the letters first, and then acts only on those, not on any that die meanwhile. */
async function actOnAll(kind: keyof typeof bulk, webhook: string, filter: Query, signal: AbortSignal) {
  const tally = await api.get<Schema["Tally"]>("dead/tally", { query: { webhook, ...filter }, signal, timeoutSecs: searchTimeoutSecs });
  if (tally.total === 0) return toast("info", "There are no such dead letters.");
  const { verb, look, effect } = bulk[kind];
  const content = (
    <>
      <p>{isStated(filter) ? `These are the letters that pass the filter. ${effect}` : effect}</p>
      <div class="card">
        <Table
          columns={causeColumns}
          rows={tally.causes.slice(0, 8)}
          keyOf={(cause) => `${cause.reason} ${cause.status_code} ${cause.fault}`}
        />
      </div>
    </>
  );
  if (await confirm({ title: `${verb} ${plural(tally.total, "dead letter")}?`, content, verb, look })) {
    await startTask(webhook, `/dead/${kind}`, { ...filter, through: tally.through, until: tally.until, all: true });
  }
}

function Filters() {
  const { job, status = "", cause = "" } = useQuery();
  return (
    <div class="row filters">
      <SearchBox label="Job id" value={job} onChange={(job) => setFilter({ job })} />
      <input
        size={5}
        inputmode="numeric"
        placeholder="Status"
        aria-label="Status code"
        value={status}
        onInput={(event) => setFilter({ status: event.currentTarget.value })}
      />
      <select aria-label="Cause" value={cause} onChange={(event) => setFilter({ cause: event.currentTarget.value })}>
        {Object.entries(cause in causes ? causes : { ...causes, [cause]: words(cause) }).map(([value, label]) => (
          <option key={value} value={value}>
            {label}
          </option>
        ))}
      </select>
      <TimeFilter />
    </div>
  );
}

export function DeadLettersTab({ webhook, canReplay }: { webhook: string; canReplay: boolean }) {
  const { job, status, cause, since, until } = useQuery();
  const filter = { job: job?.trim(), status: status?.trim(), cause, since, until };
  const { canOperate, isAdmin } = useRole();
  const replays = canOperate && canReplay;
  const controls = (
    <>
      <Filters />
      <div class="row last">
        {isAdmin && (
          <Action look="danger" run={(signal) => actOnAll("purge", webhook, filter, signal)}>
            Delete all…
          </Action>
        )}
        {replays && (
          <Action look="primary" icon="replay" run={(signal) => actOnAll("replay", webhook, filter, signal)}>
            Replay all…
          </Action>
        )}
      </div>
    </>
  );
  const none = isStated(filter) ? (
    <Empty icon="search" title="No dead letter matched">
      None passed this filter when the list was loaded. Refresh to search again.
    </Empty>
  ) : (
    <Empty icon="check" title="No dead letters">
      A delivery that ends without success is kept here, with its event, until you replay it.
    </Empty>
  );
  return (
    <Card controls={controls}>
      <Pager<Letter> client={api} path="dead" query={{ webhook, ...filter }} isLive={!isStated(filter)}>
        {(letters) =>
          letters.length ? (
            <Table
              columns={(replays ? [...columns, replayColumn] : columns).toSpliced(2, 0, ...tenantColumns(letters))}
              rows={letters}
              keyOf={(letter) => letter.sequence}
            />
          ) : (
            none
          )
        }
      </Pager>
    </Card>
  );
}
