package config

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTriggersAreInheritedWhole(t *testing.T) {
	t.Setenv("TOKEN", "hunter2")
	c := mustParse(t, head+`
after_write:
  - webhook: https://hooks.example/${TOKEN}
  - {webhook: {url: 'http://a.example', headers: {X-Key: '${TOKEN}'}}, gather: 1m}
  - command: [notify, '--key=${TOKEN}', '', a, a]
tables:
  - {name: A, source: a}
  - {name: B, source: b, after_write: off, max_age: 1h}
  - {name: C, source: c, after_write: {qlik_cloud: {url: 'https://t.example', app: x, api_key: '${TOKEN}'}}}
`, needAll)
	a, b, cloud := c.Tables[0].AfterWrite, c.Tables[1].AfterWrite, c.Tables[2].AfterWrite
	if len(a) != 3 || a[0].Webhook.URL != "https://hooks.example/hunter2" || a[0].Gather != 2*time.Second || a[1].Name != "webhook-2" ||
		a[1].Gather != time.Minute || len(a[2].Command.Args) != 5 || b != nil || len(cloud) != 1 || cloud[0].QlikCloud.APIKey != "hunter2" {
		t.Errorf("got %+v", c.Tables)
	}
	if text := fmt.Sprintf("%+v %#v", c, c); strings.Contains(text, "hunter2") {
		t.Errorf("the secret is in %s", text)
	}
	if auto, set := c.MaxAge(c.Tables[0]), c.MaxAge(c.Tables[1]); auto != 12*time.Minute+45*time.Second || set != time.Hour {
		t.Errorf("got the limits %s and %s", auto, set)
	}
}

func TestProducerNeedsNoTriggerSecret(t *testing.T) {
	mustParse(t, head+`after_write:
  - webhook: ${QVDELTA_UNSET}
  - command: [a, '${QVDELTA_UNSET}']
  - qlik_cloud: {url: 'https://t.example', app: x, api_key_file: absent}
`+oneTable, NeedDatabase)
}

func TestBadTriggers(t *testing.T) {
	for trigger, words := range map[string]string{
		"{command: reload.sh now}":                                                    "expected a list",
		"{gather: 1s}":                                                                "exactly one of `command`",
		"{command: [a], webhook: 'http://a.example'}":                                 "exactly one of `command`",
		"[{command: [a], name: x}, {command: [b], name: x}]":                          `two triggers are named "x"`,
		"{webhook: hooks.example/hunter2}":                                            "not a URL",
		"{webhook: {url: 'http://a.example', headers: {Bearer hunter2: x}}}":          "not an HTTP header",
		"{qlik_cloud: {url: 'http://t.example', app: x, api_key: hunter2}}":           "https://",
		"{qlik_cloud: {url: 'https://u:hunter2@t.example', app: x, api_key: k}}":      "leave out the user",
		"{qlik_cloud: {url: 'https://t.example', app: x}}":                            "exactly one of `api_key`",
		"{qlik_sense: {url: 'https://q.example', task: t, cert: c}}":                  `"key" is missing`,
		"{qlik_sense: {url: 'https://q.example', task: t, cert: c, key: k, user: u}}": `DIRECTORY\user`,
	} {
		if message := refused(t, head+"after_write: "+trigger+"\n"+oneTable, 3, words); strings.Contains(message, "hunter2") {
			t.Errorf("the secret is in %s", message)
		}
	}
}
