"""A small test file in each language. BODY stands for the first test's statements."""

from typing import NamedTuple

from board_mcp.workspace.inspection.edits import Edit
from board_mcp.workspace.inspection.rules import findings_in


class Sample(NamedTuple):
    file: str
    head: str
    test: str  # with NAME and BODY
    foot: str
    check: str
    leave: str

    def one(self, name, body=None):
        indent = next(line for line in self.test.split("\n") if "BODY" in line).removesuffix("BODY")
        statements = self.check if body is None else body
        return self.test.replace("NAME", name).replace("BODY", statements.replace("\n", "\n" + indent))

    def holding(self, *tests):
        return self.head + "\n".join(tests) + self.foot

    @property
    def other(self):
        return self.one("Other", self.check.replace("total", "count").replace("42", "7"))

    @property
    def text(self):
        return self.holding(self.one("Total"), self.other)


SAMPLES = {
    "python": Sample(
        "test_cart.py", "import cart\n\n", "def testNAME():\n    BODY\n", "", "assert total() == 42", "return"
    ),
    "js": Sample(
        "cart.test.ts",
        "describe('cart', () => {\n",
        "  it('NAME', () => {\n    BODY\n  })\n",
        "})\n",
        "expect(total()).toBe(42)",
        "return",
    ),
    "go": Sample(
        "cart_test.go",
        "package cart\n\n",
        "func TestNAME(t *testing.T) {\n\tBODY\n}\n",
        "",
        'if total() != 42 {\n\tt.Fatal("no")\n}',
        "return",
    ),
    "rust": Sample(
        "src/cart.rs",
        "#[cfg(test)]\nmod tests {\n",
        "    #[test]\n    fn NAME() {\n        BODY\n    }\n",
        "}\n",
        "assert_eq!(total(), 42);",
        "return;",
    ),
    "java": Sample(
        "src/test/CartTest.java",
        "class CartTest {\n",
        "  @Test\n  void NAME() {\n    BODY\n  }\n",
        "}\n",
        "assertEquals(42, total());",
        "if (true) return;",
    ),
    "kotlin": Sample(
        "src/test/CartTest.kt",
        "class CartTest {\n",
        "  @Test fun `it's NAME`() {\n    BODY\n  }\n",
        "}\n",
        "assertEquals(42, total())",
        "return",
    ),
    "c#": Sample(
        "CartTests.cs",
        "public class CartTests\n{\n",
        "    [Fact]\n    public void NAME()\n    {\n        BODY\n    }\n",
        "}\n",
        "Assert.Equal(42, total());",
        "return;",
    ),
    "ruby": Sample(
        "spec/cart_spec.rb",
        "describe Cart do\n",
        "  it 'NAME' do\n    BODY\n  end\n",
        "end\n",
        "expect(total).to eq(42)",
        "next",
    ),
    "php": Sample(
        "tests/CartTest.php",
        "<?php\nclass CartTest\n{\n",
        "    public function testNAME(): void\n    {\n        BODY\n    }\n",
        "}\n",
        "$this->assertSame(42, total());",
        "return;",
    ),
}


def findings(*edits, steps=(), files=None):
    return findings_in([Edit(*edit) for edit in edits], steps, lambda name: (files or {}).get(name, ""))


def rules(level, *edits, **options):
    return sorted({found["rule"] for found in findings(*edits, **options) if found["level"] == level})
