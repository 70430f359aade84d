// Package text makes numbers, tables and untrusted strings fit to be read on a terminal.
package text

import (
	"fmt"
	"strconv"
	"time"
)

// Count writes n with thousands separators.
func Count[N int | int64 | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Plural writes a count and its noun, which must form its plural with an s.
func Plural[N int | int64 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

// Duration writes d to three significant digits.
func Duration(d time.Duration) string {
	return scaled(float64(d), "ns", "µs", "ms", "s")
}

// Size writes a number of bytes to three significant digits, in powers of 1,000.
func Size(bytes int64) string {
	return scaled(float64(bytes), "B", "kB", "MB", "GB", "TB")
}

func scaled(value float64, units ...string) string {
	unit := 0
	for ; value >= 999.5 && unit < len(units)-1; unit++ {
		value /= 1000
	}
	decimals := 2
	switch {
	case unit == 0 || value >= 99.95:
		decimals = 0
	case value >= 9.995:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64) + " " + units[unit]
}

// Percent writes part as a share of whole.
func Percent[N uint64 | time.Duration](part, whole N) string {
	if whole <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%%", 100*float64(part)/float64(whole))
}
