# Never run. Checks Metal and NEON on Apple silicon: the device's self-test, and then the engine's tests.
name: apple
on:
  pull_request:
    paths: ["src/engine/**", "Cargo.lock"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  engine:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95
      - run: cargo run --release --locked -- doctor --device metal
      - run: "cargo test --release --locked engine::"
