//! A batch's pages, in the programs that read them.

use std::process::Command;

use crate::spirv_tools::batch::batch;
use crate::support::cases::Cases;
use crate::support::{expect, tool};

#[needs::executable("chromium", "spirv-as")]
#[test]
fn markup_stays_text_in_a_browser_and_in_junit() {
    let (name, kernel) = ("<b id=injected>#&'%.spv", "bad_one<img id=injected src=x>");
    let cases = Cases::new(&[(name, kernel, 3)]);
    let dir = cases.dir();
    let words = "WORDS=</pre><i id=injected>\"]]>\u{1b}\u{8}<script>document.title='run'</script>";
    batch(dir, "out", &["--env", words, "--keep-kernel", kernel]);

    let mut browser = Command::new(tool("chromium"));
    browser.args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    browser.args(["--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=profile", "out/index.html"]);
    let page = expect(0, browser.current_dir(dir).env("HOME", dir)).stdout;
    for tag in ["<b ", "<img", "<i ", "<script"] {
        assert!(!page.contains(tag) && page.contains(&tag.replace('<', "&lt;")), "{tag} in:\n{page}");
    }
    assert!(page.contains(r#"<path class="size" d="M0 0.0H"#) && page.contains("OpEntryPoint Kernel"));
    assert!(page.contains(r#"href="cases/%3Cb%20id%3Dinjected%3E%23%26%27%25.spv/reduced.spv""#));

    let query = ["--xpath", "string(//testcase[failure]/@name)", "out/junit.xml"];
    assert_eq!(expect(0, Command::new(tool("xmllint")).args(query).current_dir(dir)).stdout.trim(), name);
}
