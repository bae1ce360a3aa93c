import * as codecs from "../../kit/codecs";
import { FieldGroup, SelectField, TextField, useForm } from "../../kit/form";

const BatchFields = () => (
  <>
    <div class="pair">
      <TextField name="batch.max_events" label="Most events" codec={codecs.number} placeholder="500" />
      <TextField name="batch.max_bytes" label="Most bytes" codec={codecs.number} placeholder="1048576" />
      <TextField name="batch.max_wait_secs" label="Longest wait (s)" codec={codecs.number} placeholder="1" />
      <SelectField name="batch.format" label="Batch format" options={{ "": "A JSON array", ndjson: "One event on each line" }} />
    </div>
    <TextField
      name="batch.template"
      label="Batch template"
      codec={codecs.jsonOrText}
      placeholder={'{"events": "{{batch.events}}"}'}
      hint="Optional. It wraps the array."
    />
  </>
);

function DigestFields() {
  const preset = useForm().value("preset");
  return (
    <>
      <TextField
        name="digest.group_by"
        label="Group by"
        codec={codecs.commaList}
        placeholder="event.queue_name, event.event_type, event.priority"
      />
      <div class="pair">
        <TextField name="digest.burst" label="Sent one by one" codec={codecs.number} placeholder="3" />
        <TextField name="digest.interval_secs" label="Between summaries (s)" codec={codecs.number} placeholder="60" />
        {preset === "pagerduty" && (
          <TextField name="digest.resolve_after_secs" label="Resolve after quiet (s)" codec={codecs.number} placeholder="Never" />
        )}
      </div>
      <TextField
        name="digest.template"
        label="Summary template"
        codec={codecs.jsonOrText}
        placeholder={'{"text": "{{digest.count}} more: {{digest.group_text}}"}'}
        hint={preset ? "Leave it empty for the preset's summary." : "With none, the body is an event of the type jethook.digest."}
      />
    </>
  );
}

/** The choice between single events, batches and a digest, which exclude one another. */
export function GroupingFields() {
  const form = useForm();
  const digestByDefault = Boolean(form.value("preset")) && !form.value("payload_template") && form.value("ordering") !== "job";
  const mode = form.value("batch") ? "batch" : (form.value("digest") ?? digestByDefault) ? "digest" : "";
  const choose = (chosen: string) =>
    form.set({
      batch: chosen === "batch" ? "{}" : undefined,
      digest: chosen === "digest" && !digestByDefault ? "{}" : chosen === "" && digestByDefault ? "false" : undefined,
    });
  const fault = [...form.faultsOf("batch"), ...form.faultsOf("digest")].find(({ key }) => !key.includes("."));
  return (
    <FieldGroup title="Batches and digests" keys={["batch", "digest"]}>
      <SelectField
        name="grouping"
        label="Send"
        value={mode}
        options={{ "": "Each event by itself", batch: "Batches of events", digest: "The first few alike, then summaries" }}
        onChoose={choose}
        hint={fault && <span class="toned bad">{fault.message}</span>}
      />
      {mode === "batch" && <BatchFields />}
      {mode === "digest" && <DigestFields />}
    </FieldGroup>
  );
}
