#!/usr/bin/env bash
# Run a command beside a throwaway PostgreSQL server on loopback, whose URL it gets in WILD_TEST_POSTGRES.
set -euo pipefail

PATH="$PATH:$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)" # Debian keeps them off the PATH
home=$(mktemp -d)
password=$(python3 -c 'import secrets; print(secrets.token_hex(16))')
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
echo "$password" >"$home/password"
owner=()
if [ "$(id -u)" = 0 ]; then # PostgreSQL refuses to run as root
    chown -R postgres "$home"
    owner=(setpriv --reuid postgres --regid postgres --clear-groups)
fi
postgres() { (cd "$home" && "${owner[@]}" "$@" >/dev/null); }
trap 'postgres pg_ctl -D data -m immediate stop || true; rm -rf "$home"' EXIT

postgres initdb -D data -U wild --pwfile password --auth scram-sha-256 --encoding UTF8 --locale C.UTF-8 --no-sync
postgres pg_ctl -D data -l log -o "-h 127.0.0.1 -p $port -k $home ${POSTGRES_OPTIONS:-}" --wait start
WILD_TEST_POSTGRES="postgresql://wild:$password@127.0.0.1:$port/postgres" "$@"
