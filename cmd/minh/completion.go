package main

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Each script hands the words typed so far to __complete, and offers file names if that prints nothing.
const (
	bashCompletion = `_minh() {
	local IFS=$'\n'
	COMPREPLY=($(minh __complete "${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _minh minh`

	zshCompletion = `#compdef minh
_minh() {
	local -a found
	found=(${(f)"$(minh __complete "${(@)words[2,CURRENT]}")"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _minh ]]; then _minh; else compdef _minh minh; fi`

	fishCompletion = `function __minh_complete
	set -l word (commandline -ct)
	minh __complete (commandline -opc)[2..] "$word"
end
complete -c minh -f -a '(__minh_complete)'
complete -c minh -s c -l config -r -F`
)

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Put the line for your shell in its start-up file.

    source <(minh completion bash)
    source <(minh completion zsh)
    minh completion fish | source`
}

func (c completionCmd) Run(a *app) error {
	a.out.Block(map[string]string{"bash": bashCompletion, "zsh": zshCompletion, "fish": fishCompletion}[c.Shell])
	return nil
}

type completeCmd struct {
	Words []string `arg:"" optional:"" sep:"none"`
}

func (c completeCmd) Run(a *app, parsed *kong.Context) error {
	// kong would drop a leading --, which here is a flag that is being typed.
	for _, word := range complete(parsed.Model.Node, parsed.Args[1:]) {
		a.out.Printf("%s\n", word)
	}
	return nil
}

// complete lists what the last word may become.
func complete(root *kong.Node, words []string) (found []string) {
	if len(words) == 0 {
		words = []string{""}
	}
	last, node, flags := words[len(words)-1], root, root.Flags
	var open *kong.Flag // the flag that waits for its value
	for _, word := range words[:len(words)-1] {
		switch {
		case word == "=": // bash splits --flag=value
		case open != nil:
			open = nil
		case strings.HasPrefix(word, "-"):
			if i := slices.IndexFunc(flags, func(f *kong.Flag) bool { return word == "--"+f.Name || word == "-"+string(f.Short) }); i >= 0 && !flags[i].IsBool() {
				open = flags[i]
			}
		default:
			if i := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word }); i >= 0 {
				node = node.Children[i]
				flags = slices.Concat(node.Flags, flags)
			}
		}
	}
	switch {
	case open != nil:
		found, last = open.EnumSlice(), strings.TrimPrefix(last, "=")
	case strings.HasPrefix(last, "-"):
		for _, f := range flags {
			found = append(found, "--"+f.Name)
			if f.Tag.Negatable != "" {
				found = append(found, "--no-"+f.Name)
			}
		}
	case len(node.Positional) > 0:
		found = node.Positional[0].EnumSlice()
	default:
		for _, child := range node.Children {
			if !child.Hidden {
				found = append(found, child.Name)
			}
		}
	}
	return slices.DeleteFunc(found, func(word string) bool { return word == "" || !strings.HasPrefix(word, last) })
}
