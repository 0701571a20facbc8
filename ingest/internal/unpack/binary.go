package unpack

import "bytes"

// The archives that package files opens.
const (
	Tar = "a tar archive"
	Zip = "a zip archive"
)

var signatures = []struct {
	offset      int
	magic, name string
}{
	{257, "ustar\x00", Tar},
	{257, "ustar  \x00", Tar},
	{0, "PK\x03\x04", Zip},
	{0, "PK\x05\x06", Zip},
	{0, "\xfd7zXZ\x00", "xz data; pipe it through xz -dc"},
	{0, "\x04\x22\x4d\x18", "lz4 data; pipe it through lz4 -dc"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7z archive; extract it first"},
	{0, "Rar!\x1a\x07", "a RAR archive; extract it first"},
	{0, "PAR1\x15", "a Parquet file; export it as JSON or CSV, unless it is Security Lake's OCSF, which is not read"},
	{0, "Obj\x01", "an Avro file; export it as JSON"},
	{0, "\xd0\xcf\x11\xe0", "an Excel workbook; export it as CSV"},
	{0, "SQLite format 3\x00", "a SQLite database"},
	{0, "%PDF-", "a PDF document"},
	{0, "k8s\x00", "Kubernetes protobuf; send JSON"},
	{0, "\x7fELF", "a program"},
}

// Binary says what an input is that begins with head and is not text. For text it returns "".
func Binary(head []byte) string {
	for _, s := range signatures {
		if len(head) >= s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic)) {
			return s.name
		}
	}
	// A crash or a rotation can leave zeros in a log, but no other controls.
	controls, sample := 0, head[:min(len(head), 1024)]
	for _, c := range sample {
		if c > 0 && c < '\t' {
			controls++
		}
	}
	if controls > 4 && !bytes.Contains(head, []byte("auditID")) {
		return "binary data"
	}
	return ""
}
