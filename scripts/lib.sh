# shellcheck shell=sh disable=SC2034
# Shared by the scripts in this folder. Messages go to standard error, results to standard output.

# The same place as Go's os.UserCacheDir.
case $(uname -s) in
Darwin) cache=$HOME/Library/Caches/qvdelta ;;
MINGW* | MSYS* | CYGWIN*) cache=$LOCALAPPDATA/qvdelta ;;
*) cache=${XDG_CACHE_HOME:-$HOME/.cache}/qvdelta ;;
esac

has() { command -v "$1" >/dev/null 2>&1; }

say() { printf '%s\n' "$*" >&2; }

fail() {
	say "$@"
	exit 1
}

# as_root shows a command, then runs it as root. It asks for a password only on a terminal.
as_root() {
	say "+ $*"
	if [ "$(id -u)" = 0 ]; then
		"$@" >&2
	elif ! has sudo; then
		return 1
	elif [ -t 0 ]; then
		sudo "$@" >&2
	else
		sudo -n "$@" >&2
	fi
}

apt_install() {
	# One unreachable source fails the update, yet the packages may come from another.
	as_root apt-get update -qq || true
	as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@"
}
