package kvconfig_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/jethook/jethook/kvconfig"
)

// plant fills every Secret that value can reach, so that a new field is tested too.
func plant(value reflect.Value) {
	switch {
	case !value.CanSet():
	case value.Type() == reflect.TypeFor[kvconfig.Secret]():
		value.SetString(marker)
	case value.Type() == reflect.TypeFor[[]kvconfig.Secret]():
		value.Set(reflect.ValueOf([]kvconfig.Secret{marker}))
	case value.Type() == reflect.TypeFor[map[string]kvconfig.Secret]():
		value.Set(reflect.ValueOf(map[string]kvconfig.Secret{"A": marker}))
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		plant(value.Elem())
	case value.Kind() == reflect.Struct:
		for _, field := range value.Fields() {
			plant(field)
		}
	}
}

func TestNothingShowsASecret(t *testing.T) {
	var w kvconfig.Webhook
	plant(reflect.ValueOf(&w).Elem())
	resolved := kvconfig.Resolved{Webhook: w, Hidden: []string{marker}}
	var out bytes.Buffer
	fmt.Fprintf(&out, "%v %+v %#v %v %q %d %+v %#v", w, w, w, w.Auth, w.Secret, w.Secret, resolved, &resolved)
	fmt.Fprintf(&out, "%s %s %s %v", w.Redacted(), must(json.Marshal(resolved)), w.Origin(), w.Validate())
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "a", w, "b", w.Secret, "c", resolved)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "a", w, "b", w.Secret, "c", resolved)
	if strings.Contains(out.String(), marker) || !bytes.Contains(w.Document(), []byte(marker)) {
		t.Errorf("shown: %s\ndocument: %s", &out, w.Document())
	}
}

func TestRedacted(t *testing.T) {
	for url, want := range map[kvconfig.Secret]string{
		"http://h":                       "http://h",
		"http://h:9000/":                 "http://h:9000/",
		"https://u:p@[::1]:8/a/b?c=d":    "https://[hidden]@[::1]:8/[hidden]",
		"https://h?token=a":              "https://h?[hidden]",
		"${secret:URL}":                  "${secret:URL}",
		"https://h/${secret:PATH}":       "https://h/${secret:PATH}",
		"https://h/a/${secret:T}?key=b":  "https://h/[hidden]${secret:T}[hidden]",
		"https://user:pass/word@h/token": "[hidden]",
	} {
		wantText(t, kvconfig.Webhook{URL: url}.Redacted(), `{"url":"`+want+`"}`)
	}
	wantText(t, parse(t, with(`"headers":{"A":"Bearer ${secret:T}","B":"b"},"auth":{"type":"ApiKey","header_name":"K","api_key":"${secret:K}"}`)).Redacted(),
		`{"id":"hook","url":"http://127.0.0.1:9000/","headers":{"A":"[hidden]${secret:T}","B":"[hidden]"},`+
			`"auth":{"type":"ApiKey","header_name":"K","api_key":"${secret:K}"}}`)
}

func TestParseEdited(t *testing.T) {
	const full = `{"id":"hook","name":"old","url":"https://u:S3CR3T@old/S3CR3T","headers":{"A":"S3CR3T ${secret:T}"},"secret":"S3CR3T","previous_secrets":["a","b"]}`
	const signed = `{"id":"hook","url":"https://old/","secret":"S3CR3T"}`
	const oauth = `{"id":"hook","url":"https://h/","auth":{"type":"OAuth2","token_url":"https://old/","client_id":"${secret:I}","client_secret":"S3CR3T"}}`
	const bearer = `{"id":"hook","url":"https://partner/","auth":{"type":"Bearer","token":"S3CR3T"}}`
	const tenants = `{"id":"hook","tenant":"{{event.metadata.c}}","allowed_hosts":["partner"],"auth":{"type":"Bearer","token":"S3CR3T"}}`
	edit := func(document, from, to string) (kvconfig.Webhook, error) {
		current := parse(t, document)
		return kvconfig.ParseEdited("hook", []byte(strings.Replace(string(current.Redacted()), from, to, 1)), &current)
	}

	wantText(t, must(edit(full, "", "")).Document(), full)
	wantText(t, must(edit(full, "old", "new")).Document(), strings.Replace(full, "old", "new", 1))
	wantText(t, must(edit(full, "old/[hidden]", "old/new")).Document(), strings.Replace(full, "/S3CR3T", "/new", 1))
	wantText(t, must(edit(signed, "old", "new")).Document(), strings.Replace(signed, "old", "new", 1))
	wantText(t, must(edit(full, `"[hidden]"]`, `"[hidden]","c"]`)).Document(), strings.Replace(full, `"b"]`, `"b","c"]`, 1))
	wantText(t, must(edit(tenants, "", "")).Document(), string(parse(t, tenants).Document()))

	for _, c := range []struct {
		document, from, to string
		want               []string
	}{
		{full, "@old", "@new", []string{"url: is not sent to the new host of url", "headers.A: is not sent"}},
		{full, "https", "http", []string{"url: is not sent", "headers.A: is not sent"}},
		{full, "@old", "@old:81", []string{"url: is not sent", "headers.A: is not sent"}},
		{full, `"name"`, `"proxy":"http://new","name"`, []string{"url: is not sent to the new host of proxy", "headers.A: is not sent"}},
		{oauth, "old", "new", []string{"auth.client_secret: is not sent to the new host of auth.token_url"}},
		{full, "old/[hidden]", "old/[hidden]/more", []string{"url: it is not clear"}},
		{full, `"A"`, `"B"`, []string{"headers.B: it is not clear"}},
		{full, `["[hidden]",`, `[`, []string{"previous_secrets[0]: it is not clear"}},
		{full, `["[hidden]","[hidden]"]`, `["[hidden]","c"]`, []string{"previous_secrets[0]: it is not clear"}},
		{bearer, `"url":"https://partner/"`, `"tenant":"{{event.metadata.c}}","allowed_hosts":["new"]`, []string{"auth.token: is not sent to the new host of allowed_hosts"}},
		{tenants, `"partner"`, `"partner","new"`, []string{"auth.token: is not sent to the new host of allowed_hosts"}},
	} {
		_, err := edit(c.document, c.from, c.to)
		wantFaults(t, err, c.want...)
	}
	_, err := kvconfig.ParseEdited("hook", parse(t, signed).Redacted(), nil)
	wantFaults(t, err, "secret: holds the mark")
}
