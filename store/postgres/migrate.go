package postgres

import (
	"context"
	"embed"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/parley-a2a/parley/store/internal/sqlstore"
)

//go:embed migrations
var migrations embed.FS

// migrate takes no lock, and needs no right to create anything, if the schema
// is up to date.
func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, scripts, err := pendingMigrations(ctx, conn); err != nil || len(scripts) == 0 {
		return err
	}
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		// A replica that stalls in here is cut off, so that the others can start.
		_, err := tx.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '10s';
			SELECT pg_advisory_xact_lock(x'50524c59'::integer, -1);
			CREATE TABLE IF NOT EXISTS parley_migrations (version integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())`)
		if err != nil {
			return err
		}
		version, scripts, err := pendingMigrations(ctx, conn)
		for i := 0; i < len(scripts) && err == nil; i++ {
			_, err = tx.Exec(ctx, fmt.Sprintf("%s; INSERT INTO parley_migrations VALUES (%d)", scripts[i], version+i+1))
		}
		return err
	})
}

func pendingMigrations(ctx context.Context, conn *pgx.Conn) (version int, scripts []string, err error) {
	var exists bool
	err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'parley_migrations')`).Scan(&exists)
	if err == nil && exists {
		err = conn.QueryRow(ctx, `SELECT coalesce(max(version), 0) FROM parley_migrations`).Scan(&version)
	}
	if err == nil {
		scripts, err = sqlstore.Migrations(migrations, version)
	}
	return version, scripts, err
}
