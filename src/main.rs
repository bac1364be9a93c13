fn main() -> std::process::ExitCode {
    mailweir::main()
}
