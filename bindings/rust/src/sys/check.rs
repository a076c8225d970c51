//! Has the C compiler compare every declaration with the headers.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::raw::{c_char, c_void};
use std::process::{Command, Stdio};

const INCLUDE: &str = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../../include");

pub trait CType {
    fn spell() -> String;
}

macro_rules! spelled {
    ($($kind:ty => $spelling:expr,)*) => {$(
        impl CType for $kind {
            fn spell() -> String {
                $spelling.into()
            }
        }
    )*};
}

spelled! {
    () => "void", c_void => "void", c_char => "char", f32 => "float", f64 => "double",
    i32 => "int32_t", i64 => "int64_t", u64 => "uint64_t",
    super::gb_interrupt_check => "gb_interrupt_check",
    super::gb_capture_allocator => "gb_capture_allocator",
    super::gb_read_rows => "gb_read_rows",
    super::Allocate<super::gb_csc_output> => "gb_status(*)(gb_csc_output*)",
    super::Allocate<super::gb_sample_output> => "gb_status(*)(gb_sample_output*)",
}

impl<T: CType> CType for *const T {
    fn spell() -> String {
        T::spell() + " const*"
    }
}

impl<T: CType> CType for *mut T {
    fn spell() -> String {
        T::spell() + "*"
    }
}

impl<T: CType, const N: usize> CType for [T; N] {
    fn spell() -> String {
        format!("{}[{N}]", T::spell())
    }
}

pub fn field<S, F: CType>(owner: &str, name: &str, whole: &S, part: &F) -> String {
    let name = name.trim_start_matches("r#");
    let offset = part as *const F as usize - whole as *const S as usize;
    let same_type = has_type(&format!("(({owner}*)0)->{name}"), &F::spell());
    format!("offsetof({owner}, {name}) == {offset} && {same_type}")
}

pub fn function(name: &str, result: String, arguments: &[String]) -> String {
    let list = if arguments.is_empty() { "void".into() } else { arguments.join(", ") };
    has_type(name, &format!("{result}({list})"))
}

fn has_type(expression: &str, kind: &str) -> String {
    format!("__builtin_types_compatible_p(__typeof__({expression}), {kind})")
}

fn compile(flag: &str, checks: &[(&str, String)]) -> Result<String, String> {
    let mut source = String::from("#include <stddef.h>\n#include <gbcore/gbcore.h>\n");
    for (name, condition) in checks {
        source += &format!("_Static_assert({condition}, \"{name}\");\n");
    }
    let mut compiler = Command::new("cc")
        .args([flag, INCLUDE, "-xc", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let done = compiler.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    done.status.success().then(|| text(done.stdout)).ok_or_else(|| text(done.stderr))
}

fn all_checks() -> Vec<(&'static str, String)> {
    [super::constant_checks(), super::struct_checks(), super::function_checks()].concat()
}

#[test]
fn every_declaration_matches_the_headers() {
    compile("-fsyntax-only", &all_checks()).unwrap_or_else(|errors| panic!("{errors}"));
}

#[test]
fn a_wrong_declaration_is_caught() {
    let wrong = function("gb_dtype_size", i32::spell(), &[i64::spell()]);
    assert!(compile("-fsyntax-only", &[("planted", wrong)]).unwrap_err().contains("planted"));
}

/// The words of each file of the safe crate, without its comments.
fn safe_sources() -> Vec<BTreeSet<String>> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.is_file());
    let words = |text: String| {
        let code = text.lines().flat_map(|line| line.split("//").next());
        code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
            .map(String::from)
            .collect()
    };
    paths.map(|path| words(std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn the_safe_crate_uses_every_function_and_constant() {
    let implied = |name: &str| {
        let last_arm_of_a_match = ["GB_ERR_INTERNAL", "GB_STAGE_CONSUME"].contains(&name);
        name.starts_with("GB_VERSION_") || name.ends_with("_AUTO") || last_arm_of_a_match
    };
    let sources = safe_sources();
    let declared = [super::function_checks(), super::constant_checks()].concat();
    let mut unused: Vec<_> = declared.into_iter().map(|(name, _)| name).collect();
    unused.retain(|&name| !implied(name) && !sources.iter().any(|words| words.contains(name)));
    assert_eq!(unused, Vec::<&str>::new());
}

#[test]
fn the_safe_crate_names_every_field() {
    let elsewhere = [
        ("gb_context_options", "scratch_limit"), // It has a setter.
        ("gb_graph_info", "num_relations"),      // A typed graph keeps its relations.
    ];
    let sources = safe_sources();
    let mut unused = super::fields();
    unused.retain(|&(owner, field)| {
        let name = field.trim_start_matches("r#");
        let named = sources.iter().any(|words| words.contains(owner) && words.contains(name));
        let internal = name == "struct_size" || name.starts_with("reserved");
        let handed_out = owner.ends_with("_stats");
        !(named || internal || handed_out || elsewhere.contains(&(owner, name)))
    });
    assert_eq!(unused, []);
}

#[test]
fn nothing_in_the_headers_is_missing() {
    let words = |text: &str| -> BTreeSet<String> {
        let names = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        names.filter(|name| name.to_lowercase().starts_with("gb_")).map(String::from).collect()
    };
    let (in_c, in_rust) = (words(&compile("-E", &[]).unwrap()), words(include_str!("mod.rs")));
    assert!(in_c.contains("gb_sample"));
    assert_eq!(in_c.difference(&in_rust).collect::<Vec<_>>(), Vec::<&String>::new());
}
