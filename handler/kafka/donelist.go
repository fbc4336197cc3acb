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
	// metadataHead starts version 1, which docs/kafka.md describes.
	metadataHead = metadataPrefix + "1 %d %d %d %d "
	// maxMetadataBytes is the default of the broker's offset.metadata.max.bytes.
	maxMetadataBytes = 4096
	checksumBytes    = len(" 01234567")
)

// A doneList says which offsets, from a committed one onwards, need no handling when
// they are read again. It is stored as the metadata of that commit.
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

// encode returns as much of the list as fits in limit bytes, or "" if that is
// nothing. Leaving out its end is safe, as everything from there on is handled again.
func (l *doneList) encode(limit int) string {
	head := fmt.Sprintf(metadataHead, l.at.Offset, l.at.Epoch, l.read.Offset, l.read.Epoch)
	var runs []byte
	end := l.at.Offset
	for _, s := range l.spans {
		longer := binary.AppendUvarint(runs, uint64(s.from-end))   //nolint:gosec // The spans are in order.
		longer = binary.AppendUvarint(longer, uint64(s.to-s.from)) //nolint:gosec // No span is empty.
		if len(head)+base64.RawURLEncoding.EncodedLen(len(longer))+checksumBytes > limit {
			break
		}
		runs, end = longer, s.to
	}
	if len(runs) == 0 {
		return ""
	}
	return withChecksum(head + base64.RawURLEncoding.EncodeToString(runs))
}

func withChecksum(text string) string {
	return fmt.Sprintf("%s %08x", text, crc32.ChecksumIEEE([]byte(text)))
}

// parseDoneList accepts only the very text that encode gives for some list.
func parseDoneList(text string) (l doneList, ok bool) {
	if len(text) > maxMetadataBytes || !strings.HasPrefix(text, metadataPrefix) {
		return doneList{}, false
	}
	var encoded string
	_, err := fmt.Sscanf(text, metadataHead+"%s", &l.at.Offset, &l.at.Epoch, &l.read.Offset, &l.read.Epoch, &encoded)
	if err != nil || l.at.Offset < 0 || l.read.Offset < l.at.Offset {
		return doneList{}, false
	}
	runs, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return doneList{}, false
	}
	for from, done := l.at.Offset, false; len(runs) > 0; done = !done {
		length, size := binary.Uvarint(runs)
		if size <= 0 || length > uint64(l.read.Offset-from) { //nolint:gosec // from never passes that offset.
			return doneList{}, false
		}
		to := from + int64(length) //nolint:gosec // It was checked just above.
		if done {
			l.add(from, to)
		}
		from, runs = to, runs[size:]
	}
	if l.encode(maxMetadataBytes) != text { // This compares the checksums too.
		return doneList{}, false
	}
	return l, true
}
