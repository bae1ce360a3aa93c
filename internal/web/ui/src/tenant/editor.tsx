// The form that adds or edits an endpoint.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { RequestError, messageOf } from "../kit/client";
import * as codecs from "../kit/codecs";
import { CheckField, CheckListField, FieldGroup, FormContext, FormDocument, TextField } from "../kit/form";
import { closeDialogs, openDialog, toast } from "../kit/overlays";
import { refreshAll } from "../kit/resource";
import { Notice } from "../kit/widgets";
import { type Endpoint, type TenantProps, documentOf, endpointPath, updateEndpoint } from "./scope";

const rate = "rate_limit.per_second";
const plainKeys = ["url", "description", "event_types", "headers", "enabled"];

const Fields = ({ eventTypes }: { eventTypes: string[] }) => (
  <>
    <TextField
      name="url"
      label="URL"
      placeholder="https://example.com/webhooks"
      hint="Your server's address. It must be reachable from the internet."
    />
    <TextField name="description" label="Description" placeholder="Production" hint="Optional. It helps you tell endpoints apart." />
    <CheckListField name="event_types" label="Events to send" options={eventTypes} hint="Choose none to get every event." />
    <div>
      <FieldGroup title="More options" keys={["headers", "rate_limit", "enabled"]}>
        <TextField
          name="event_types"
          label="Events, as text"
          codec={codecs.wordList}
          hint="For exact names that are not listed above. Put spaces between them."
        />
        <TextField
          name="headers"
          label="Extra headers"
          codec={codecs.pairs(": ")}
          placeholder="Authorization: Bearer …"
          hint="One Name: value on each line."
        />
        <TextField
          name={rate}
          label="Most requests a second"
          codec={codecs.number}
          placeholder="No limit"
          hint="Events over the limit wait for their turn."
        />
        <CheckField name="enabled" label="Turned on. Events are not kept while it is off" byDefault />
      </FieldGroup>
    </div>
  </>
);

const randomName = () => `ep_${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}`;

/** Saving only these keeps what someone else has changed since the form was opened. */
function changedKeys(edited: Record<string, unknown>, opened: object | null | undefined) {
  const before = new Map(Object.entries(opened ?? {}));
  return Object.fromEntries(Object.entries(edited).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(before.get(key))));
}

function Editor({ scope, tenant, endpoint }: TenantProps & { endpoint?: Endpoint }) {
  // The name is chosen once, so that saving again after a lost response adds no second endpoint.
  const [name] = useState(() => endpoint?.endpoint ?? randomName());
  const [json, setJSON] = useState(() => JSON.stringify(endpoint?.document ?? {}));
  const [failure, setFailure] = useState<unknown>();
  const [isBusy, setBusy] = useState(false);
  const element = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus(), [failure]);

  const faults = failure instanceof RequestError ? failure.faults : [];
  const form = new FormDocument(json, faults, setJSON);

  async function save(event: Event) {
    event.preventDefault();
    if (isBusy) return;
    setBusy(true);
    const document = Object.fromEntries(plainKeys.map((key) => [key, form.value(key)]));
    document.rate_limit = form.source(rate) && form.value("rate_limit"); // a burst cannot stay without a rate
    try {
      if (endpoint) await updateEndpoint(scope, name, changedKeys(document, documentOf(endpoint)));
      else await scope.client.send("PUT", endpointPath(scope, name), { body: { document } });
      await refreshAll();
      closeDialogs();
      toast("good", endpoint ? "Saved the endpoint." : "Added the endpoint. Copy its signing secret to your server, then send a test.");
    } catch (error) {
      setFailure(error);
      setBusy(false);
    }
  }

  const isMarked = faults.length > 0 && [...plainKeys, rate].flatMap(form.faultsOf).length === faults.length;
  return (
    <form ref={element} class="stack" onSubmit={save}>
      <FormContext.Provider value={form}>
        <Fields eventTypes={tenant.event_types} />
      </FormContext.Provider>
      <div class="stack" role="alert">
        {failure !== undefined && (
          <Notice tone="bad">{isMarked ? "Not saved. Correct the fields that are marked above." : messageOf(failure)}</Notice>
        )}
      </div>
      <div class="row actions">
        <button type="button" class="button" onClick={closeDialogs}>
          Cancel
        </button>
        <button class="button primary" aria-busy={isBusy}>
          {endpoint ? "Save" : "Add endpoint"}
        </button>
      </div>
    </form>
  );
}

export const openEditor = (props: TenantProps, endpoint?: Endpoint) =>
  openDialog(endpoint ? "Edit endpoint" : "New endpoint", <Editor {...props} endpoint={endpoint} />, "narrow");
