package config

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Size is a number of bytes, written as 500, 10K, 100MiB or 1.5G. Units are powers of 1024.
type Size int64

// Set implements pflag.Value.
func (s *Size) Set(text string) error {
	number := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), "B"), "I")
	unit := 1.0
	for i, letter := range "KMGTP" {
		if digits, ok := strings.CutSuffix(number, string(letter)); ok && unit == 1 {
			number, unit = digits, math.Pow(1024, float64(i+1))
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= unit; err != nil || !(n >= 1 && n < 1<<62) {
		return fmt.Errorf("%q is not a size such as 500K, 100M or 2G", text)
	}
	*s = Size(n)
	return nil
}

// UnmarshalText reads a size in a settings file.
func (s *Size) UnmarshalText(text []byte) error { return s.Set(string(text)) }

// String returns the size in the largest unit that divides it.
func (s *Size) String() string {
	n, units := int64(*s), []string{"", "K", "M", "G", "T", "P"}
	for ; n != 0 && n%1024 == 0 && len(units) > 1; units = units[1:] {
		n /= 1024
	}
	return strconv.FormatInt(n, 10) + units[0]
}

// Type implements pflag.Value.
func (*Size) Type() string { return "SIZE" }
