package virtualtime

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// valueOf returns the value that symbol stands for.
func (m Marbles[T]) valueOf(symbol string) (v T, ok bool) {
	if v, ok = m.Values[symbol]; !ok && valuePattern.MatchString(symbol) {
		ok = setLiteral(reflect.ValueOf(&v).Elem(), symbol)
	}
	return v, ok
}

// symbolFor is the reverse of valueOf, or ? if v has no symbol.
func (m Marbles[T]) symbolFor(v T) string {
	printed := strings.ReplaceAll(fmt.Sprint(v), " ", "") // This misses a number that has a String method, so digits follow.
	candidates := slices.Concat(slices.Sorted(maps.Keys(m.Values)), []string{printed}, strings.Split("0123456789", ""))
	for _, symbol := range candidates {
		if meant, ok := m.valueOf(symbol); ok && reflect.DeepEqual(meant, v) {
			return symbol
		}
	}
	return "?"
}

// setLiteral makes v what symbol says on its own, and reports whether it can.
func setLiteral(v reflect.Value, symbol string) bool {
	if inside, isSlice := strings.CutPrefix(symbol, "["); isSlice {
		if v.Kind() != reflect.Slice {
			return false
		}
		elements := []rune(strings.TrimSuffix(inside, "]"))
		v.Set(reflect.MakeSlice(v.Type(), len(elements), len(elements)))
		for i, r := range elements {
			if !setLiteral(v.Index(i), string(r)) {
				return false
			}
		}
		return true
	}
	digit, notDigit := strconv.ParseUint(symbol, 10, 4)
	switch {
	case v.Kind() == reflect.String:
		v.SetString(symbol)
	case notDigit == nil && (v.CanInt() || v.CanUint() || v.CanFloat()):
		v.Set(reflect.ValueOf(digit).Convert(v.Type()))
	default:
		return false
	}
	return true
}
