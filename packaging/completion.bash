# shellcheck shell=bash
# Completion for tower(1). packaging/reference.py fills in the commands and their flags.

declare -gA _tower_flags=(
    # @COMMANDS@
)

_tower_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}" | sort -u)
}

_tower() {
    local command='' word previous='' name choices=''
    COMPREPLY=()
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ $word != -- ]] || return 0
        [[ $word != = ]] || continue
        if [[ $previous != --dir && $word != -* && -z ${_tower_flags[${command:--}]+known} ]]; then
            command+=${command:+ }$word
        fi
        previous=$word
    done

    local flags=" ${_tower_flags[${command:--}]-} --dir=DIR --help"
    if [[ $flags == *" $previous="* ]]; then
        return 0 # A value: the shell offers file names.
    elif [[ ${COMP_WORDS[COMP_CWORD]} == -* ]]; then
        for word in $flags; do choices+=" ${word%%=*}"; done
    elif [[ $command == up || $command == down ]]; then
        choices='agent gateway governor sandbox vaultd'
    else
        for name in "${!_tower_flags[@]}"; do
            [[ $name == "${command:+$command }"* ]] || continue
            name=${name#"${command:+$command }"}
            choices+=" ${name%% *}"
        done
    fi
    _tower_offer -W "$choices"
}

complete -o default -F _tower tower
