use std::{env, process::Command};

fn from_pkg_config() -> Option<String> {
    let found = Command::new("pkg-config").args(["--variable=libdir", "gbcore"]).output().ok()?;
    found.status.success().then(|| String::from_utf8_lossy(&found.stdout).trim().to_owned())
}

fn main() {
    println!("cargo:rerun-if-env-changed=GBCORE_LIB_DIR");
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    let folder = env::var("GBCORE_LIB_DIR")
        .ok()
        .or_else(from_pkg_config)
        .expect("libgbcore was not found: run `make install`, or set GBCORE_LIB_DIR to its folder");
    println!("cargo:rustc-link-search=native={folder}");
    println!("cargo:rustc-link-lib=dylib=gbcore");
    // This reaches only this crate's own programs. Dependents get DEP_GBCORE_LIB_DIR for theirs.
    println!("cargo:rustc-link-arg=-Wl,-rpath,{folder}");
    println!("cargo:lib_dir={folder}");
}
