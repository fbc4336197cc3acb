package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The same examples are in docs/reference/kafka-formats.md. They are stored in brokers,
// so they must always be readable.
const (
	storedVersion1 = "sluice 1 100 3 1100 4 AfMDAvID ca4b05f9"
	storedVersion2 = "sluice 2 -_8CAwQFBgcICQoLDA0ODw 100 3 1100 4 AfMDAvID fa1c1bac"
	storedNoList   = "sluice 2 -_8CAwQFBgcICQoLDA0ODw 100 3 88b27d6a"
)

func TestStoredFormats(t *testing.T) {
	list := doneList{
		at:    kgo.EpochOffset{Epoch: 3, Offset: 100},
		read:  kgo.EpochOffset{Epoch: 4, Offset: 1100},
		spans: []span{{101, 600}, {602, 1100}},
	}
	id := topicID{0xfb, 0xff, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	for text, want := range map[string]metadata{
		storedVersion1: {doneList: list},
		storedVersion2: {id, list},
		storedNoList:   {id, doneList{at: list.at}},
	} {
		assert.Equal(t, text, want.encode(maxMetadataBytes))
		got, ok := parseMetadata(text)
		require.True(t, ok)
		assert.Equal(t, want, got)
		assert.Empty(t, want.encode(20))
	}
	for offset, done := range map[int64]bool{99: false, 100: false, 101: true, 599: true, 600: false, 602: true, 1100: false} {
		assert.Equal(t, done, list.has(offset), offset)
	}

	whole := metadata{id, list}
	shorter, _ := parseMetadata(whole.encode(len(storedVersion2) - 1))
	assert.Equal(t, list.spans[:1], shorter.spans)
	assert.Equal(t, storedNoList, whole.encode(len(storedNoList)))
}

func TestAnyChangeToOneByteIsNoticed(t *testing.T) {
	for _, stored := range []string{storedVersion1, storedVersion2, storedNoList} {
		for i := range stored {
			for b := range 256 {
				damaged := []byte(stored)
				damaged[i] = byte(b)
				_, ok := parseMetadata(string(damaged))
				require.Equal(t, string(damaged) == stored, ok, "%q", damaged)
			}
		}
	}
}

func FuzzParseMetadata(f *testing.F) {
	for _, seed := range []string{
		"", "kgo-6f1c2a9e", storedVersion1, storedVersion2, storedNoList,
		"sluice 2 -_8CAwQFBgcICQoLDA0ODw 1 0 9 0 AQE", "sluice 2 AAAAAAAAAAAAAAAAAAAAAA 1 0",
		"sluice 1 100 3 1100 4 AfMDAvID", "sluice 1 0 -1 2 -1 AAE",
		"sluice 1 1 0 9223372036854775807 0 Af__________fw", "sluice 1 5 0 4 0 AQE", "sluice 1 0 0 9 0 AQEAAQ", "sluice 1 0 0 9 0 AQ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, withChecksum(input)} { // A fuzzer would not guess the checksum.
			done, ok := parseMetadata(text)
			if !ok {
				require.Zero(t, done)
				continue
			}
			require.Equal(t, text, done.encode(maxMetadataBytes))
			require.True(t, len(done.spans) > 0 || done.topic != topicID{})
			require.GreaterOrEqual(t, done.at.Offset, int64(0))
			end := done.at.Offset - 1
			for _, s := range done.spans {
				require.True(t, end < s.from && s.from < s.to && s.to <= done.read.Offset, "%v in %v", s, done)
				require.True(t, done.has(s.from) && done.has(s.to-1) && !done.has(s.from-1) && !done.has(s.to))
				end = s.to
			}
		}
	})
}
