package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestVariables(t *testing.T) {
	t.Setenv("QVDELTA_A", "x: [${QVDELTA_A}] #")
	t.Setenv("QVDELTA_N", "7")
	t.Setenv("QVDELTA_EMPTY", "")
	c := mustParse(t, minimal+"rewrites: ${QVDELTA_N}\nkafka:\n  group: ${QVDELTA_A} $${B} $C ${QVDELTA_UNSET:-d}", needAll)
	if want := "x: [${QVDELTA_A}] # ${B} $C d"; c.Kafka.Group != want || c.Rewrites != 7 {
		t.Errorf("got %q and %d", c.Kafka.Group, c.Rewrites)
	}
	refused(t, minimal+"data: ${QVDELTA_UNSET}", 6, "QVDELTA_UNSET is not set")
	refused(t, minimal+"data: ${a b}", 6, "${NAME}")
	refused(t, minimal+"kafka:\n  brokers: ${QVDELTA_EMPTY}", 7, "variable is empty")
}

func TestUnsetVariablesMatterOnlyWhereNeeded(t *testing.T) {
	consumer := "database: postgres://a:${QVDELTA_UNSET}@h/d\noutput: qvd\ntables:\n- name: T\n  source: ${QVDELTA_UNSET}.t"
	if c := mustParse(t, consumer, NeedOutput); c.Database != "" {
		t.Errorf("database is %q", c.Database)
	}
	refused(t, consumer, 1, "QVDELTA_UNSET")

	producer := "database: host=h\noutput: ${QVDELTA_UNSET}/qvd\n" + oneTable
	if c := mustParse(t, producer, NeedDatabase); c.Output != "" {
		t.Errorf("output is %q", c.Output)
	}
	refused(t, producer, 2, "QVDELTA_UNSET")
}

func TestAnyPasswordReachesTheDriver(t *testing.T) {
	t.Setenv("QVDELTA_USER", "me@corp")
	t.Setenv("QVDELTA_HOST", "db:5433")
	t.Setenv("QVDELTA_URL", "postgres://me%40corp@db:5433/erp")
	for _, password := range []string{`p@ss/w:rd?a=b#c&d+e %41 'é" \`, "host=elsewhere", "${QVDELTA_USER}"} {
		t.Setenv("QVDELTA_PW", password)
		t.Setenv("QVDELTA_BOTH", "me@corp:"+password)
		for _, template := range []string{
			"postgres://${QVDELTA_USER}:${QVDELTA_PW}@${QVDELTA_HOST}/erp?sslmode=disable",
			"postgresql://${QVDELTA_BOTH}@db:5433/erp",
			"postgres://${QVDELTA_HOST}/erp?password=${QVDELTA_PW}&user=me@corp",
			"${QVDELTA_URL}?password=${QVDELTA_PW}",
			"password=${QVDELTA_PW} host=db port=5433 dbname=erp user=${QVDELTA_USER}",
			"host=db password='${QVDELTA_PW}' port=5433 dbname=erp user=${QVDELTA_USER}",
		} {
			got, err := pgconn.ParseConfig(mustParse(t, "database: "+template+"\n"+oneTable, NeedDatabase).Database)
			if err != nil {
				t.Fatal(err)
			}
			if got.Password != password || got.User != "me@corp" || got.Host != "db" || got.Port != 5433 || got.Database != "erp" {
				t.Errorf("%s gives %s:%s at %s:%d/%s", template, got.User, got.Password, got.Host, got.Port, got.Database)
			}
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	t.Setenv("QVDELTA_PW", "hunter2")
	const sasl = "kafka:\n  brokers: a\n  sasl:\n    mechanism: plain\n    user: u\n    "
	for _, c := range []struct {
		text  string
		line  int
		words string
	}{
		{"database: postgres://u:a/hunter2@h/d", 1, "percent-encode"},
		{"database: postgres://u:a@hunter2@h/d", 1, "percent-encode"},
		{"database: postgres://u:hunter2%zz@h/d", 1, "neither"},
		{"database: postgres://u:hunter2/d", 1, "neither"},
		{"database: postgres://u:hunter2@h/d?sslmode=on", 1, "sslmode"},
		{"database: jdbc:postgresql://h/d?password=hunter2", 1, "neither"},
		{"database: host=h password=a hunter2", 1, "neither"},
		{"database: Host=h;Password=hunter2", 1, "neither"},
		{"{database:postgres://u:hunter2}", 1, "a space"},
		{"connections: ${QVDELTA_PW}", 1, "whole number"},
		{"kafka: {brokers: 'u:hunter2@a:1'}", 1, "credentials"},
		{"kafka: {sasl: {password: a,hunter2}}", 1, "unknown key"},
		{"kafka: {sasl: {password:hunter2}}", 1, "a space"},
		{sasl + "password: *hunter2", 6, "single quotes"},
		{sasl + "password: !hunter2", 6, "single quotes"},
		{sasl + "password: &hunter2", 4, "exactly one"},
		{sasl + "password: &hunter2 a${", 6, "${NAME}"},
		{sasl + "password: {hunter2}", 6, "single quotes"},
		{sasl + "password: @hunter2", 6, "single quotes"},
		{sasl + "password_file: hunter2", 6, "cannot read"},
	} {
		text := c.text + "\n" + oneTable
		if c.text[0] == '{' {
			text = c.text
		}
		if message := refused(t, text, c.line, c.words); strings.Contains(message, "hunter2") {
			t.Errorf("the password is in: %s", message)
		}
	}
}

func TestPasswordFile(t *testing.T) {
	folder := t.TempDir()
	writeFile(t, filepath.Join(folder, "secret"), "\uFEFF hunter2 \r\n")
	text := minimal + "kafka: {brokers: a, sasl: {mechanism: plain, user: u, password_file: secret}}"
	c, err := Parse([]byte(text), filepath.Join(folder, "qvdelta.yaml"), needAll)
	if err != nil {
		t.Fatal(err)
	}
	if got := string(c.Kafka.SASL.Password); got != " hunter2 " {
		t.Errorf("got %q", got)
	}
	if printed := fmt.Sprintf("%v %#v", c.Kafka.SASL, c.Kafka.SASL); strings.Contains(printed, "hunter2") {
		t.Errorf("the password is in: %s", printed)
	}
}
