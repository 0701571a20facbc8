package sqlite

import (
	"context"
	"fmt"
	"os"
	"time"

	"taintobserver/store"
)

const (
	// maxReserve lets a full journal be folded into the file.
	maxReserve   = 16 << 20
	reserveRetry = time.Minute
)

var errFreeing = fmt.Errorf("%w: space is being freed", store.ErrFull)

// reserve is a file that holds some of the disk. Deleting rows needs room in the journal, so a full disk could not be freed without it.
type reserve struct {
	path  string
	tried time.Time
}

func reserveOf(database string) reserve { return reserve{path: database + "-reserve"} }

// release reports whether there was a reserve.
func (r reserve) release() bool { return os.Remove(r.path) == nil }

// keep makes the reserve if it is missing and there is room. The store works without one.
func (r *reserve) keep(bytes int64) {
	if time.Since(r.tried) < reserveRetry {
		return
	}
	r.tried = time.Now()
	if _, err := os.Stat(r.path); err != nil && os.WriteFile(r.path, make([]byte, bytes), 0o600) != nil {
		r.release()
	}
}

// expireOnFullDisk spends the reserve, and empties the journal after each small step.
func (s *Store) expireOnFullDisk(ctx context.Context, retention store.Retention) error {
	s.freeing.Store(true)
	defer s.freeing.Store(false)
	s.reserve.release()
	_ = s.checkpoint(ctx) // Without room for that, there may still be enough to delete.
	s.reserve.tried = time.Time{}
	return s.expire(ctx, retention)
}

func (s *Store) checkpoint(ctx context.Context) error {
	_, err := s.writer.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	return err
}
