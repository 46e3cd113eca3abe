# Sourced by builds that unpack Debian's packages for any architecture. The system's own package lists stay as they are.

fetch() {  # ARCHITECTURE FOLDER PACKAGE...; leaves apt_options set for further apt calls
  local state=$PWD/apt-$1 folder=$2
  apt_options=(-qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State="$state" -o Dir::Cache="$state"
    -o Dir::State::status=/dev/null -o APT::Sandbox::User="$(id -un)")
  shift 2
  if [ ! -d "$state" ]; then
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    apt-get "${apt_options[@]}" update
  fi
  mkdir -p "$folder"
  for package in "$@"; do
    # A kernel's package only names the one that holds it.
    if [[ $package == linux-* ]]; then
      package=$(apt-cache "${apt_options[@]}" depends "$package" | awk '/Depends: linux-/ {print $2; exit}')
    fi
    (cd "$state/archives" && apt-get "${apt_options[@]}" download "$package")
  done
  for archive in "$state"/archives/*.deb; do dpkg -x "$archive" "$folder" && rm "$archive"; done
}
