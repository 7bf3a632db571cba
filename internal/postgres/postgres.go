// Package postgres connects to the source database and opens transactions whose results depend on
// none of its display settings.
//
// Nothing is ever set or held outside a transaction, so a pooler in transaction mode is harmless.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const oldestVersion = 14

// Connect opens a connection. An empty url leaves everything to the PG* variables.
func Connect(ctx context.Context, url string) (*pgx.Conn, error) {
	settings, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's message quotes the URL, and does not always find the password to hide it.
		if file := new(fs.PathError); errors.As(err, &file) {
			return nil, fmt.Errorf("the database setting names a file that cannot be read: %w", file)
		}
		return nil, errors.New("the database setting is not a valid connection string; write it as " +
			"postgres://user:${PASSWORD}@host:5432/name?sslmode=require, and check the PG* variables")
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = 5 * time.Second
	}
	settings.DialFunc = (&net.Dialer{Timeout: settings.ConnectTimeout, KeepAlive: 15 * time.Second}).DialContext
	// Each query is parsed in the message that runs it, so a pooler may change servers between any two.
	settings.DefaultQueryExecMode, settings.DescriptionCacheCapacity = pgx.QueryExecModeCacheDescribe, 128
	settings.RuntimeParams["client_encoding"] = "UTF8"
	if settings.RuntimeParams["application_name"] == "" {
		settings.RuntimeParams["application_name"] = "qvdelta"
	}
	conn, err := pgx.ConnectConfig(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the database: %s; %s", strings.Join(strings.Fields(err.Error()), " "), connectFix(err))
	}
	if version, major := serverVersion(conn); major < oldestVersion {
		Close(conn)
		return nil, fmt.Errorf("the database is PostgreSQL %s; qvdelta needs %d or later", version, oldestVersion)
	}
	return conn, nil
}

func serverVersion(conn *pgx.Conn) (version string, major int) {
	version = conn.PgConn().ParameterStatus("server_version")
	major, _ = strconv.Atoi(version[:min(2, len(version))]) // 0 for 9.6 and before
	return version, major
}

func connectFix(err error) string {
	switch Code(err) {
	case "28P01", "28000":
		return "check the user and the password (in the database setting, PGPASSWORD or .pgpass), and pg_hba.conf"
	case "3D000":
		return "check the name at the end of the database setting"
	case "53300":
		return "lower the connections setting, or raise the server's max_connections"
	case CodePrivilege:
		return "grant this role CONNECT on the database"
	case "08P01": // PgBouncer's code for every refusal
		return "check the user, the password and the name in the database setting, and that the pooler knows them"
	}
	if text := err.Error(); strings.Contains(text, "server refused TLS") || strings.Contains(text, "x509:") {
		return "check sslmode and sslrootcert in the database setting, and the server's ssl settings"
	}
	return "check the host and port in the database setting, and that the server is running"
}

// Close ends a connection, which rolls back its transaction and frees its locks.
func Close(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if !conn.IsClosed() && conn.PgConn().TxStatus() != 'I' {
		// Waiting for the answer means that the locks are free when Close returns.
		_, _ = conn.Exec(ctx, "ROLLBACK")
	}
	_ = conn.Close(ctx)
}

// settings fixes how values print and how names resolve. Under row_security = off, a policy that
// would hide rows is an error.
const settings = `
	SET LOCAL search_path = public;
	SET LOCAL DateStyle = 'ISO, YMD';
	SET LOCAL IntervalStyle = postgres;
	SET LOCAL TimeZone = 'UTC';
	SET LOCAL lc_monetary = 'C';
	SET LOCAL lc_numeric = 'C';
	SET LOCAL lc_time = 'C';
	SET LOCAL extra_float_digits = 3;
	SET LOCAL bytea_output = hex;
	SET LOCAL xmlbinary = base64;
	SET LOCAL array_nulls = on;
	SET LOCAL standard_conforming_strings = on;
	SET LOCAL quote_all_identifiers = off;
	SET LOCAL row_security = off;
	SET LOCAL jit = off;
	SET LOCAL statement_timeout = 0;
	SET LOCAL lock_timeout = '30s';`

func settingsFor(conn *pgx.Conn) string {
	if _, major := serverVersion(conn); major >= 17 {
		return settings + "SET LOCAL transaction_timeout = 0;" // a cycle is one transaction, however long
	}
	return settings
}

// Begin opens a READ COMMITTED transaction, for short work.
func Begin(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';"+settingsFor(conn))
	return err
}

// BeginSnapshot opens a REPEATABLE READ transaction and locks the relations, given as quoted names,
// before its first query takes the snapshot: a table that is truncated or rewritten after that
// looks empty. The server ends the session if the client stays silent for idle; 0 means never.
func BeginSnapshot(ctx context.Context, conn *pgx.Conn, idle time.Duration, relations []string) error {
	sql := fmt.Sprintf(`BEGIN ISOLATION LEVEL REPEATABLE READ;%s
		SET LOCAL idle_in_transaction_session_timeout = %[2]d;
		SET LOCAL tcp_user_timeout = %[2]d;`, settingsFor(conn), idle.Milliseconds())
	if len(relations) > 0 {
		// Giving up before deadlock_timeout means that no one else is chosen as a deadlock's victim.
		sql += fmt.Sprintf(`
			SET LOCAL lock_timeout = '500ms';
			LOCK TABLE %s IN ACCESS SHARE MODE;
			SET LOCAL lock_timeout = '30s';`, strings.Join(relations, ", "))
	}
	_, err := conn.Exec(ctx, sql)
	return err
}

// Commit commits the open transaction.
func Commit(ctx context.Context, conn *pgx.Conn) error {
	tag, err := conn.Exec(ctx, "COMMIT")
	if err == nil && tag.String() != "COMMIT" {
		return pgx.ErrTxCommitRollback
	}
	return err
}

// Quote returns a name, or a schema and a name, as SQL.
func Quote(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// Literal returns a text as SQL.
func Literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

// Code returns the SQLSTATE of an error from the server, else "".
func Code(err error) string {
	if failure := new(pgconn.PgError); errors.As(err, &failure) {
		return failure.Code
	}
	return ""
}

// The SQLSTATEs that callers tell apart.
const (
	CodePrivilege     = "42501"
	CodeLockTimeout   = "55P03"
	CodeSerialization = "40001"
	CodeDeadlock      = "40P01"
	CodeIdleTimeout   = "25P03"
	CodeReadOnly      = "25006"
)
