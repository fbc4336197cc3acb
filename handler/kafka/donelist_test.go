package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The same example is in docs/kafka.md. It is stored in brokers, so it must always be readable.
const storedExample = "sluice 1 100 3 1100 4 AfMDAvID ca4b05f9"

func TestStoredFormat(t *testing.T) {
	want := doneList{
		at:    kgo.EpochOffset{Epoch: 3, Offset: 100},
		read:  kgo.EpochOffset{Epoch: 4, Offset: 1100},
		spans: []span{{101, 600}, {602, 1100}},
	}
	assert.Equal(t, storedExample, want.encode(maxMetadataBytes))
	got, ok := parseDoneList(storedExample)
	require.True(t, ok)
	assert.Equal(t, want, got)
	for offset, done := range map[int64]bool{99: false, 100: false, 101: true, 599: true, 600: false, 602: true, 1100: false} {
		assert.Equal(t, done, got.has(offset), offset)
	}

	shorter, _ := parseDoneList(want.encode(len(storedExample) - 1))
	assert.Equal(t, want.spans[:1], shorter.spans)
	assert.Empty(t, want.encode(20))
}

func TestAnyChangeToOneByteIsNoticed(t *testing.T) {
	for i := range storedExample {
		for b := range 256 {
			damaged := []byte(storedExample)
			damaged[i] = byte(b)
			_, ok := parseDoneList(string(damaged))
			require.Equal(t, string(damaged) == storedExample, ok, "%q", damaged)
		}
	}
}

func FuzzParseDoneList(f *testing.F) {
	for _, seed := range []string{
		"", "kgo-6f1c2a9e", storedExample, "sluice 1 100 3 1100 4 AfMDAvID", "sluice 1 0 -1 2 -1 AAE",
		"sluice 1 1 0 9223372036854775807 0 Af__________fw", "sluice 1 5 0 4 0 AQE", "sluice 1 0 0 9 0 AQEAAQ", "sluice 1 0 0 9 0 AQ",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		for _, text := range []string{input, withChecksum(input)} { // A fuzzer would not guess the checksum.
			done, ok := parseDoneList(text)
			if !ok {
				require.Zero(t, done)
				continue
			}
			require.Equal(t, text, done.encode(maxMetadataBytes))
			require.NotEmpty(t, done.spans)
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
