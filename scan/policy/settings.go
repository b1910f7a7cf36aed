package policy

import (
	"fmt"

	"github.com/linkscan/linkscan/internal/config"
	"github.com/linkscan/linkscan/platform"
)

// ProjectOptions returns the rules and exemptions that the project at root sets in its
// .linkscan.toml, or the default rules if it has none.
func ProjectOptions(root *platform.Root) (Options, error) {
	table, err := config.LoadCheck(root)
	if err != nil {
		return Options{}, err
	}
	o, err := parseSettings(table)
	if err != nil {
		return Options{}, fmt.Errorf("%s: %w", config.ProjectFile, err)
	}
	return o, nil
}

func parseSettings(table config.Check) (Options, error) {
	only, err := parseWords(table.Only)
	if err != nil {
		return Options{}, err
	}
	deny, err := parseWords(table.Deny)
	if err != nil {
		return Options{}, err
	}
	o := Options{Rules: only}
	if table.Only == nil {
		o.Rules = DefaultRules()
	}
	o.Rules = append(o.Rules, deny...)
	for _, allow := range table.Allow {
		emptyList := allow.Rules != nil && len(allow.Rules) == 0
		if allow.Path == "" || emptyList {
			return Options{}, fmt.Errorf("line %d: each entry of allow needs a path, and a rule if it has a list of them", allow.Line)
		}
		rules, err := parseWords(allow.Rules)
		if err != nil {
			return Options{}, err
		}
		o.Exempt = append(o.Exempt, Exemption{Pattern: allow.Path, Rules: rules})
	}
	return o, nil
}

// parseWords never returns a nil list, which would stand for the default rules.
func parseWords(words []config.Word) ([]Rule, error) {
	rules := []Rule{}
	for _, word := range words {
		rule, err := ParseRule(word.Text)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", word.Line, err)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}
