package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyRejectedItemsAreSentAgain(t *testing.T) {
	search := newServer()
	web := httptest.NewServer(search)
	defer web.Close()
	var out strings.Builder
	require.NoError(t, run(t.Context(), client{web.Client(), web.URL}, search, &out))
	assert.Len(t, search.rejected, 200)
	assert.Equal(t, 2000+200, search.items)
	assert.Less(t, search.requests, search.items/2)
	assert.Contains(t, out.String(), "The index has the latest version of every document.")
}
