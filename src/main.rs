fn main() -> std::process::ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let code = runtime.block_on(warpweft::server::serve());
    runtime.shutdown_background();
    code
}
