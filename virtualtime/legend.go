package virtualtime

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// valueOf returns the value that symbol stands for.
func (m Marbles[T]) valueOf(symbol string) (v T, ok bool) {
	if v, ok = m.Values[symbol]; !ok {
		ok = setLiteral(reflect.ValueOf(&v).Elem(), symbol)
	}
	return v, ok
}

// symbolFor is the reverse of valueOf, or ? if v has no symbol.
func (m Marbles[T]) symbolFor(v T) string {
	candidates := append(slices.Sorted(maps.Keys(m.Values)), literal(reflect.ValueOf(&v).Elem()))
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
	if r, size := utf8.DecodeRuneInString(symbol); size != len(symbol) || !isValue(r) {
		return false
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

// literal is the only symbol that setLiteral might turn into v.
func literal(v reflect.Value) string {
	switch {
	case v.Kind() == reflect.String:
		return v.String()
	case v.CanInt() || v.CanUint() || v.CanFloat():
		return strconv.FormatFloat(v.Convert(reflect.TypeFor[float64]()).Float(), 'g', -1, 64)
	case v.Kind() == reflect.Slice:
		elements := make([]string, v.Len())
		for i := range elements {
			elements[i] = literal(v.Index(i))
		}
		return "[" + strings.Join(elements, "") + "]"
	default:
		return ""
	}
}
