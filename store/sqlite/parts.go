package sqlite

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"time"

	"taintobserver/internal/storedjson"
)

// A generation of parts ends at whichever of these comes first.
const (
	generationAge   = 6 * time.Hour
	generationParts = 50_000
	generationBytes = 32 << 20
)

// partWriter stores once the parts that many facts repeat: an actor, and a node's labels and conditions.
//
// A fact refers only to parts of the generation in which it arrived. So parts need
// no reference counts: a generation can go when the oldest fact is of a later one.
type partWriter struct {
	// generation is the arrival with which it began.
	generation int64
	ids        map[[16]byte]int64
	bytes      int
}

// end makes the next append begin a generation.
func (w *partWriter) end() { w.ids = nil }

// partsOfBatch is a partWriter within one transaction.
type partsOfBatch struct {
	*partWriter
	tx *sql.Tx
	// seen saves encoding again what the facts of a batch share.
	seen map[any]int64
}

func (w *partWriter) batch(tx *sql.Tx, arrived int64) *partsOfBatch {
	if w.ids == nil || arrived-w.generation > generationAge.Microseconds() || len(w.ids) > generationParts || w.bytes > generationBytes {
		*w = partWriter{generation: arrived, ids: map[[16]byte]int64{}}
	}
	return &partsOfBatch{w, tx, map[any]int64{}}
}

// idOf returns 0 for nil.
func idOf[T any](ctx context.Context, b *partsOfBatch, part *T) (int64, error) {
	if id, ok := b.seen[part]; ok || part == nil {
		return id, nil
	}
	body, err := json.Marshal(part)
	if err != nil {
		return 0, err
	}
	sum := sha256.Sum256(body)
	key := [16]byte(sum[:16])
	if b.ids[key] == 0 {
		result, err := b.tx.ExecContext(ctx, `INSERT INTO parts (generation, body) VALUES (?, ?)`, b.generation, body)
		if err == nil {
			b.ids[key], err = result.LastInsertId()
		}
		if b.bytes += len(body); err != nil {
			return 0, err
		}
	}
	b.seen[part] = b.ids[key]
	return b.ids[key], nil
}

// maxDecoded bounds what one query remembers.
const maxDecoded = 4096

// partReader decodes each part once, so that the facts of a query share it.
type partReader[T any] struct {
	id      int64
	body    sql.RawBytes
	decoded map[int64]*T
}

// value returns the part of the row that was last scanned into id and body.
func (r *partReader[T]) value() (*T, error) {
	if part := r.decoded[r.id]; part != nil || r.id == 0 {
		return part, nil
	}
	if r.decoded == nil || len(r.decoded) >= maxDecoded {
		r.decoded = map[int64]*T{}
	}
	r.decoded[r.id] = new(T)
	return r.decoded[r.id], storedjson.Unmarshal(r.body, r.decoded[r.id])
}
