# Completion for pytrace, which needs bash-completion.
# shellcheck shell=bash

# _pytrace_describe COMMAND sets `commands`, `runs_program`, `options`, and in `values` the words that
# each option takes. There FILE and DIR stand for paths, and "--name=" is a value that needs its "=".
# @COMMANDS@

_pytrace_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_pytrace_offer_values() {
    local word
    for word in $1; do
        case $word in
        FILE) _filedir ;;
        DIR) _filedir -d ;;
        *) _pytrace_offer "$word" ;;
        esac
    done
}

# Hands over to the completion of the program that `run` starts; fails while none is named.
_pytrace_hand_over() {
    local at word
    for ((at = 2; at < COMP_CWORD; at++)); do
        word=${COMP_WORDS[at]}
        if [[ $word == -- ]]; then
            _command_offset $((at + 1))
            return 0
        elif [[ $word == [=:] || ($word && ${values[$word]+set} && ${COMP_WORDS[at + 1]} != =) ]]; then
            ((at++))
        elif [[ $word != -* ]]; then
            _command_offset "$at"
            return 0
        fi
    done
    return 1
}

_pytrace() {
    local cur prev words cword split commands runs_program options=(--help)
    local -A values=()
    _init_completion -s || return
    _pytrace_describe "${words[1]}"
    if [[ $cword == 1 || ${words[1]} == help ]]; then
        if [[ $cur == -* ]]; then _pytrace_offer '--help --version'; else _pytrace_offer "$commands"; fi
    elif [[ $runs_program ]] && _pytrace_hand_over; then
        return
    elif [[ $prev && ${values[$prev]+set} ]]; then
        _pytrace_offer_values "${values[$prev]}"
    elif [[ $split == true ]]; then
        _pytrace_offer_values "${values[$prev=]-}"
    elif [[ $cur == -* ]]; then
        _pytrace_offer "${options[*]}"
    elif [[ $runs_program ]]; then
        _command_offset "$COMP_CWORD"
    else
        _filedir pytrace
    fi
}

complete -F _pytrace pytrace
