package follow

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// markSize covers the time stamps at the end of an event, which make it unique.
const markSize = 4096

// position is a place in a log. It knows its file by the bytes before it, since
// names change on rotation, and inodes are reused and do not survive a copy.
type position struct {
	Offset int64 `json:"offset"`
	Lines  int64 `json:"lines"`
	// Mark is the hash of the Marked bytes that end at Offset.
	Marked int64  `json:"marked"`
	Mark   []byte `json:"mark"`
	// Modified is a time such that every file that has something unread was modified then or later.
	Modified time.Time `json:"modified,omitzero"`
}

func (p position) after(lines []byte, modified time.Time) position {
	tail := lines[max(0, len(lines)-markSize):]
	sum := sha256.Sum256(tail)
	return position{p.Offset + int64(len(lines)), p.Lines + int64(bytes.Count(lines, []byte{'\n'})), int64(len(tail)), sum[:], modified}
}

func (p position) isIn(file io.ReaderAt) bool {
	if p.Offset == 0 {
		return true
	}
	tail := make([]byte, p.Marked)
	_, err := file.ReadAt(tail, p.Offset-p.Marked)
	sum := sha256.Sum256(tail)
	return err == nil && bytes.Equal(sum[:], p.Mark)
}

// loadPosition starts over if the file is damaged, as it may be after a power cut.
func loadPosition(path string) (position, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return position{}, fmt.Errorf("read the saved place: %w", err)
	}
	var p position
	valid := json.Unmarshal(data, &p) == nil && p.Marked >= 0 && p.Marked <= markSize
	if !valid {
		p = position{}
	}
	return p, nil
}

// save does not sync: an older place only repeats some lines.
func (p position) save(path string) error {
	data, err := json.Marshal(p)
	if err == nil {
		err = os.WriteFile(path+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
