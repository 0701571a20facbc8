package webhook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/semaphore"
)

const (
	// A body is kept in blocks while it comes, so that a slow client holds what it has sent, whatever length it announced.
	blockSize = 16 << 10
	// pooledBuffer holds an apiserver's usual batch of 400 events.
	pooledBuffer = 2 << 20
	zstdWindow   = 8 << 20
)

var (
	blocks  = sync.Pool{New: func() any { return new([blockSize]byte) }}
	buffers = sync.Pool{New: func() any { return new([pooledBuffer]byte) }}

	gzipMagic = []byte("\x1f\x8b")
	zstdMagic = []byte("\x28\xb5\x2f\xfd")

	errBusy = &Error{http.StatusTooManyRequests, "too many requests at once; try again"}
)

// reservation is one request's share of the memory that all requests may hold.
type reservation struct {
	budget *semaphore.Weighted
	held   int64
	blocks []*[blockSize]byte
	pooled *[pooledBuffer]byte
}

func (r *reservation) take(bytes int64) error {
	if !r.budget.TryAcquire(bytes) {
		return errBusy
	}
	r.held += bytes
	return nil
}

func (r *reservation) release() {
	if r.pooled != nil {
		buffers.Put(r.pooled)
	}
	r.releaseBlocks()
	r.budget.Release(r.held)
}

func (r *reservation) releaseBlocks() {
	for _, block := range r.blocks {
		blocks.Put(block)
	}
	r.blocks = nil
}

// readAll reserves memory as bytes come. It returns them in blocks, which last until release.
func (r *reservation) readAll(in io.Reader, limit int64) (parts net.Buffers, size int64, err error) {
	for err == nil {
		if err := r.take(blockSize); err != nil {
			return nil, 0, err
		}
		block, n := blocks.Get().(*[blockSize]byte), 0
		r.blocks = append(r.blocks, block)
		// io.ReadFull would not tell a body that ends from one that is cut off.
		for n < blockSize && err == nil {
			var more int
			more, err = in.Read(block[n:])
			n += more
		}
		if parts, size = append(parts, block[:n]), size+int64(n); size > limit {
			return nil, 0, tooLarge(limit)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, 0, badBody(err)
	}
	return parts, size, nil
}

// join moves a body out of its blocks, and keeps their share of the memory for it.
func (r *reservation) join(parts net.Buffers, size int64) []byte {
	if len(parts) == 1 {
		return parts[0]
	}
	var body []byte
	if size > pooledBuffer/8 && size <= pooledBuffer {
		r.pooled = buffers.Get().(*[pooledBuffer]byte)
		body = r.pooled[:0]
	}
	body = slices.Grow(body, int(size))
	for _, part := range parts {
		body = append(body, part...)
	}
	r.releaseBlocks()
	return body
}

// metered reserves a multiple of what has been read, up to a limit.
type metered struct {
	io.Reader
	memory       *reservation
	factor, left int64
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	share := min(m.factor*int64(n), m.left)
	if m.left -= share; m.memory.take(share) != nil {
		return 0, errBusy
	}
	return n, err
}

func tooLarge(limit int64) error {
	return &Error{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d bytes after decompression; send smaller batches", limit)}
}

// readBody decompresses only once all of the body is there, since a decoder needs much memory from its first byte.
func readBody(r *http.Request, limit int64, memory *reservation) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	parts, size, err := memory.readAll(r.Body, limit)
	if err != nil {
		return nil, err
	}
	if encoding := encodingOf(r, parts[0]); encoding != identity {
		plain, err := decompress(&parts, encoding, memory)
		if err != nil {
			return nil, badBody(err)
		}
		defer plain.Close()
		unpacked, unpackedSize, err := memory.readAll(plain, limit)
		if err != nil {
			return nil, err
		}
		if parts, size = unpacked, unpackedSize; bytes.HasPrefix(parts[0], gzipMagic) || bytes.HasPrefix(parts[0], zstdMagic) {
			return nil, &Error{http.StatusUnsupportedMediaType, "the body is compressed twice"}
		}
	}
	return memory.join(parts, size), nil
}

const identity = "identity"

// encodingOf goes by the first bytes where it can, so that a compressed file may be posted as it is.
func encodingOf(r *http.Request, head []byte) string {
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		return "gzip"
	case bytes.HasPrefix(head, zstdMagic):
		return "zstd"
	}
	return cmp.Or(strings.ToLower(r.Header.Get("Content-Encoding")), identity)
}

func decompress(in io.Reader, encoding string, memory *reservation) (io.ReadCloser, error) {
	switch encoding {
	case "gzip":
		return gzip.NewReader(in)
	case "zstd":
		if err := memory.take(zstdWindow); err != nil {
			return nil, err
		}
		decoder, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case "deflate":
		return zlib.NewReader(in)
	case identity:
		return io.NopCloser(in), nil
	}
	return nil, &Error{http.StatusUnsupportedMediaType, fmt.Sprintf("unknown Content-Encoding %q; use gzip, zstd or deflate", encoding)}
}
