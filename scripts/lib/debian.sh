# shellcheck shell=bash
# Debian's packages: installed into the system, or unpacked into a folder, which needs no root.

: "${scripts:?common.sh comes first}"
readonly debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

packages_of() {
    awk -v part="$1" '$1 == part { for (i = 2; i <= NF; i++) print $i }' "$scripts/debian-packages.txt"
}

is_debian_12() {
    grep -qsx 'VERSION_CODENAME=bookworm' /etc/os-release
}

missing_among() {
    local package
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || echo "$package"
    done
}

can_be_root() {
    ((EUID == 0)) || { has sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing. No service that they bring starts, now or at boot.
system_packages() (
    has apt-get || fail "this needs Debian or Ubuntu. Elsewhere, install the equivalents of: $*"
    local -a missing services
    mapfile -t missing < <(missing_among "$@")
    ((${#missing[@]} > 0)) || exit 0
    can_be_root || fail "some packages are missing. Have an administrator run this, then try again:
    apt-get install --no-install-recommends ${missing[*]}"

    local -r policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f /usr/sbin/policy-rc.d' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod +x "$policy"
    fi
    as_root apt-get update -qq || echo "Some package lists could not be updated; trying those at hand."
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}" ||
        fail "apt could not install these, which are named as in Debian 12: ${missing[*]}"
    mapfile -t services < <(dpkg -L "${missing[@]}" | sed -n 's|.*/systemd/system/\([^/@]*\.service\)$|\1|p')
    if has systemctl && ((${#services[@]} > 0)); then
        as_root systemctl disable "${services[@]}" || echo "These may start at boot: ${services[*]}"
    fi
)

debian_mirror() {
    if [[ -n ${DEBIAN_MIRROR:-} ]]; then
        echo "$DEBIAN_MIRROR"
    else
        # shellcheck disable=SC2016 # apt expands this.
        apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
            awk '$1 ~ /\/debian\/?$/ && $2 ~ /^(bookworm|trixie|forky|sid|(old)*stable|testing|unstable)$/ && !found++ { print $1 }'
    fi
}

# unpack_debian FOLDER SUITE PACKAGE...: the packages and all that they depend on, whatever the system has.
unpack_debian() {
    local -r folder=$1 suite=$2 state=$1.apt
    shift 2
    has apt-get || fail "this needs apt, as Debian and Ubuntu have it, to fetch: $*"
    local mirror archive
    mirror=$(debian_mirror)
    [[ -n $mirror ]] || fail "apt is not set up with a Debian mirror, which is where $* come from.
Set DEBIAN_MIRROR to the address of one (it ends in /debian) and try again."
    [[ -e $debian_keyring ]] || system_packages debian-archive-keyring

    rm -rf -- "$state"
    mkdir -p "$folder" "$state"/{lists/partial,cache/archives/partial,empty}
    touch "$state/status"
    echo "deb [signed-by=$debian_keyring] $mirror $suite main" >"$state/sources.list"
    # The system's proxy settings apply, but not its hooks, which would touch the system's own caches.
    cat >"$state/apt.conf" <<END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Default-Release "";
Acquire::Languages "none";
END
    local -ra apt=(apt-get -q -c "$state/apt.conf"
        -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty"
        -o "Dir::Etc::Preferences=$state/status" -o "Dir::Etc::PreferencesParts=$state/empty"
        -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache")
    "${apt[@]}" update --error-on=any ||
        fail "cannot read Debian $suite from $mirror. If a key is unknown, update the debian-archive-keyring package.
If the mirror is out of date, set DEBIAN_MIRROR to another."
    "${apt[@]}" install -y --download-only --no-install-recommends "$@"
    for archive in "$state"/cache/archives/*.deb; do
        dpkg-deb --extract "$archive" "$folder"
    done
    rm -rf -- "$state"
}
