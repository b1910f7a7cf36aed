package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// This file holds the kinds of argument and flag that several commands take.

func usageError(c *cobra.Command, err error) error {
	return hinted{err, "see \"" + c.CommandPath() + " --help\""}
}

// takes checks the number of arguments; most is -1 for any number.
func takes(least, most int) cobra.PositionalArgs {
	return func(c *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return usageError(c, errors.New("usage: "+strings.TrimSuffix(c.UseLine(), " [flags]")))
		}
		return nil
	}
}

// refuseEmptyFlags fails if a flag was given an empty text, as an unset shell variable gives. That
// must not count as leaving the flag out: -C "$DIR" would then restore into the current folder.
func refuseEmptyFlags(c *cobra.Command) (err error) {
	c.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "message" && hasEmptyText(f) {
			err = usageError(c, errors.New("--"+f.Name+" is empty"))
		}
	})
	return err
}

func hasEmptyText(f *pflag.Flag) bool {
	switch f.Value.Type() {
	case "string":
		return f.Value.String() == ""
	case "stringArray":
		return slices.Contains(f.Value.(pflag.SliceValue).GetSlice(), "")
	}
	return false
}

// A choice is a flag with a fixed set of values.
type choice struct {
	value  string
	values []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.values, "|") }

func (c *choice) Set(value string) error {
	c.value = strings.ToLower(value)
	if !slices.Contains(c.values, c.value) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.values, ", "))
	}
	return nil
}

func (c *choice) complete(command *cobra.Command, flag string) {
	values := cobra.FixedCompletions(c.values, cobra.ShellCompDirectiveNoFileComp)
	_ = command.RegisterFlagCompletionFunc(flag, values) // the flag exists
}

// nullFlag adds -0, which cannot go with --json.
func (a *app) nullFlag(c *cobra.Command, null *bool, what string) {
	c.Flags().BoolVarP(null, "null", "0", false, "print only "+what+", each ended by NUL")
	c.PreRunE = func(c *cobra.Command, _ []string) error {
		if *null && a.json {
			return usageError(c, errors.New("-0 and --json cannot be used together"))
		}
		return nil
	}
}
