# shellcheck shell=sh
# Shared by scripts/run and scripts/test, which set $root to the checkout.
: "${root:?}"

# Programs that were installed without root. They come last, so they hide none of the machine's.
PATH=$PATH:$root/.tools/bin:$root/.tools/conda/bin
export PATH

# install run|test: installs whatever that script needs and the machine lacks.
install() {
    if ! python=$(command -v python3 || command -v python); then
        echo "drafthand: Python is missing. Install your distribution's python3 package." >&2
        return 1
    fi
    "$python" -B "$root/scripts/install.py" "$1" </dev/null >&2
}
