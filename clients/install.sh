#!/bin/sh
# Install one CLI release into .clis/CLIENT-VERSION, linked as .clis/CLIENT-VERSION/CLIENT.
# Usage: clients/install.sh claude-2.1.358
set -eu
cd "$(dirname "$0")/.."
client=${1%%-*} version=${1#*-} folder=.clis/$1
package=$(awk -v client="$client" '$1 == client { print $2; exit }' clients/releases.txt)

mkdir -p "$folder"
npm install --prefix "$folder" --no-save --no-package-lock --no-audit --no-fund \
    --ignore-scripts --loglevel=error "$package@$version"
if [ "$client" = claude ]; then
    # Its install script puts the native binary in place. It gets a scratch home, like any run.
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    env -i PATH="$PATH" HOME="$scratch" node "$folder/node_modules/$package/install.cjs"
fi
ln -sf "node_modules/.bin/$client" "$folder/$client"
