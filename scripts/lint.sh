#!/usr/bin/env bash
# Lints the given files, or the whole tree. With --format, rewrites the C files instead.
set -euo pipefail
cd "$(dirname "$0")/.."

format=false
if [[ ${1:-} == --format ]]; then
    format=true
    shift
fi

files=("$@")
((${#files[@]})) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

c=() tidy=() shell=() python=()
for file in "${files[@]}"; do
    [[ -f $file ]] || continue
    case $file in
    *.h) c+=("$file") ;;
    *.c) c+=("$file") tidy+=("$file") ;;
    *.py) python+=("$file") ;;
    *.sh | *.bash) shell+=("$file") ;;
    *) if head -n 1 "$file" | grep -qaE '^#!.*\b(ba)?sh$'; then shell+=("$file"); fi ;;
    esac
done

if $format; then
    ((${#c[@]} == 0)) || clang-format -i "${c[@]}"
    exit
fi

# A program may include only its own headers and common/; the agent shares structs with bpf/.
check_includes() {
    local file part allowed status=0
    for file; do
        part=${file%%/*}
        [[ $part != tests ]] || continue
        allowed="$part|common"
        [[ $part != agent ]] || allowed+="|bpf"
        if grep -HnP "^#include \"(?!($allowed)/)" "$file"; then
            echo "$file: may include only from $allowed" >&2
            status=1
        fi
    done
    return $status
}

# Over the whole product, since one file never shows these two.
product_grep() {
    git grep --untracked -oP "$1" -- '*.c' '*.h' ':!tests/'
}

check_folder_order() {
    product_grep '^#include "\K[^"]+(?=/)' | sed -E 's|/[^/]+:| |' | tsort >/dev/null && return
    echo "Those folders include each other. Move what both need into a lower one." >&2
    return 1
}

check_struct_names() {
    product_grep '\bstruct \w+(?= \{)' | cut -d: -f2 | sort | uniq -d | grep . >&2 || return 0
    echo "Each of those has two meanings. Rename one." >&2
    return 1
}

# shellcheck disable=SC2317 # xargs calls it.
tidy_one() {
    local flags output checks=()
    read -ra flags <<<"$TIDY_FLAGS"
    case $1 in
    *.bpf.c) flags=(-I. -target bpf -O2 "-I/usr/include/$(uname -m)-linux-gnu") ;;
    # The analyser does not know that a failed cmocka assertion leaves the test.
    tests/*) checks=('--checks=-clang-analyzer-*') ;;
    esac
    output=$(clang-tidy --quiet "${checks[@]}" "$1" -- "${flags[@]}" 2>&1) || {
        echo "$output"
        return 1
    }
}
export -f tidy_one

status=0
((${#c[@]} == 0)) || clang-format --dry-run --Werror "${c[@]}" || status=1
((${#c[@]} == 0)) || check_includes "${c[@]}" || status=1
check_folder_order || status=1
check_struct_names || status=1
((${#shell[@]} == 0)) || shellcheck --external-sources "${shell[@]}" || status=1
((${#python[@]} == 0)) || /usr/bin/python3 -m flake8 "${python[@]}" || status=1
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${tidy[@]}" | xargs -r -P "$(nproc)" -n 1 bash -c 'tidy_one "$1"' tidy || status=1

((status != 0)) || echo "Lint is clean: ${#c[@]} C, ${#shell[@]} shell and ${#python[@]} Python files."
exit $status
