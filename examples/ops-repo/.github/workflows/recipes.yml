name: recipes
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set GPUSH_DEB_URL to your copy of the package that the nodes run, from `make dist`.
      - name: Install gpush
        env:
          GPUSH_DEB_URL: ${{ vars.GPUSH_DEB_URL }}
        run: |
          curl -fsSL -o "$RUNNER_TEMP/gpush.deb" "$GPUSH_DEB_URL"
          sudo dpkg -i "$RUNNER_TEMP/gpush.deb"
      - run: ./ci.sh
