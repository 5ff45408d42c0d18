fn main() -> std::process::ExitCode {
    ccs::main()
}
