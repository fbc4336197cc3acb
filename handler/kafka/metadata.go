package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sort"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// metadataPrefix marks a commit's metadata as Sluice's, in any version.
	metadataPrefix = "sluice "
	// maxMetadataBytes is the default of the broker's offset.metadata.max.bytes.
	maxMetadataBytes = 4096
	checksumBytes    = len(" 01234567")
)

// metadata is what Sluice stores with a commit, as docs/reference/kafka-formats.md describes.
type metadata struct {
	topic topicID // of the topic that the commit's offset is in
	doneList
}

// A doneList says which offsets, from a committed one onwards, need no handling when
// they are read again.
type doneList struct {
	at    kgo.EpochOffset // the commit that it belongs to
	read  kgo.EpochOffset // the offset after the last record that had been read, and that record's epoch
	spans []span          // in order, not touching, and between those two offsets
}

// A span is the offsets from from, up to but not including to.
type span struct{ from, to int64 }

// add appends a span that is after all the others, unless it is empty.
func (l *doneList) add(from, to int64) {
	switch last := len(l.spans) - 1; {
	case from >= to:
	case last >= 0 && l.spans[last].to == from:
		l.spans[last].to = to
	default:
		l.spans = append(l.spans, span{from, to})
	}
}

func (l *doneList) has(offset int64) bool {
	i := sort.Search(len(l.spans), func(i int) bool { return l.spans[i].to > offset })
	return i < len(l.spans) && l.spans[i].from <= offset
}

// encode returns as much as fits in limit bytes, or "" if that says nothing. Leaving
// out the end of the list is safe, as everything from there on is handled again. Where
// the topic has no ID, it writes version 1.
func (m *metadata) encode(limit int) string {
	version := "1"
	if m.topic != (topicID{}) {
		version = "2 " + base64.RawURLEncoding.EncodeToString(m.topic[:])
	}
	commit := fmt.Sprintf("%s%s %d %d", metadataPrefix, version, m.at.Offset, m.at.Epoch)
	head := fmt.Sprintf("%s %d %d ", commit, m.read.Offset, m.read.Epoch)
	var runs []byte
	end := m.at.Offset
	for _, s := range m.spans {
		longer := binary.AppendUvarint(runs, uint64(s.from-end))   //nolint:gosec // The spans are in order.
		longer = binary.AppendUvarint(longer, uint64(s.to-s.from)) //nolint:gosec // No span is empty.
		if len(head)+base64.RawURLEncoding.EncodedLen(len(longer))+checksumBytes > limit {
			break
		}
		runs, end = longer, s.to
	}
	switch {
	case len(runs) > 0:
		return withChecksum(head + base64.RawURLEncoding.EncodeToString(runs))
	case m.topic != topicID{} && len(commit)+checksumBytes <= limit:
		return withChecksum(commit)
	}
	return ""
}

func withChecksum(text string) string {
	return fmt.Sprintf("%s %08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// parseMetadata accepts only the very text that encode gives for some metadata. That
// check, which compares the checksums too, is why it can pass over errors on the way.
func parseMetadata(text string) (m metadata, ok bool) {
	if len(text) <= checksumBytes || len(text) > maxMetadataBytes {
		return metadata{}, false
	}
	version, rest, _ := strings.Cut(strings.TrimPrefix(text[:len(text)-checksumBytes], metadataPrefix), " ")
	if version == "2" {
		var encoded string
		encoded, rest, _ = strings.Cut(rest, " ")
		id, _ := base64.RawURLEncoding.DecodeString(encoded)
		copy(m.topic[:], id)
	}
	var list string
	_, _ = fmt.Sscanf(rest, "%d %d %d %d %s", &m.at.Offset, &m.at.Epoch, &m.read.Offset, &m.read.Epoch, &list)
	runs, _ := base64.RawURLEncoding.DecodeString(list)
	for from, done := m.at.Offset, false; len(runs) > 0; done = !done {
		length, size := binary.Uvarint(runs)
		if size <= 0 || from < 0 || from > m.read.Offset || length > uint64(m.read.Offset-from) { //nolint:gosec // It is not negative.
			return metadata{}, false
		}
		to := from + int64(length) //nolint:gosec // It was checked just above.
		if done {
			m.add(from, to)
		}
		from, runs = to, runs[size:]
	}
	if m.at.Offset < 0 || m.encode(maxMetadataBytes) != text {
		return metadata{}, false
	}
	return m, true
}
