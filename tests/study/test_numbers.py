"""The `number` check reads what models write, and never passes on a part of it."""

import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.study.checks.check import Check
from harness.study.checks.numbers import last_number, only_number
from harness.study.hooks import Answer

# Each line is a value, then the ways to write it.
WRITTEN = r"""
9500 | \boxed{9,\!500} | 9{,}500 | 9\,500 | 9\;500 | 9~500 | 9,\,500 | 9{,}\!500 | 9\ 500 | 9 500
9500 | 9'500 | 9_500 | \$9,\!500.00 | **9**,500 | \num{9500} | 9.5k | $9.5K | 9.5 thousand
9500 | 9\text{,}500 | 9\thinspace 500 | USD9,500 | US$9500 | Rs.9500 | 9500€ | \textbf{9{,}500}
9500 | 9{\,}500 | 9,\! 500 | 9, \!500 | 9\hspace{1pt}500 | 9.5\text{e}3 | 9.5 \u2a2f 10^3
-0.5 | -(1/2) | -\left(\frac12\right) | -\pounds 0.50 | -0.5 g of 2-propanol
1234567 | 12,34,567 | 1 234 567 | 1,\!234,\!567 | in 2024 1234567 people
3.14159 | 3.141\,59 | 3{.}14159 | \approx3.14159 | \pi \approx 3.14159 | ~3.14159
300000000 | 3 \times 10^{8} m/s | 3 \times 10^8 | 3\times10^8 | 3 \cdot 10^{8} | 3x10^8 | 3e8
300000000 | 3 \u00d7 10⁸ m/s | 3·10⁸ | 3*10**8 | 3 * 10 ** 8 | 3 x 10^(8) | 3.0E+08 | 300 million
300000000 | 3 $\times$ 10$^8$ | 3 \u00d7 10<sup>8</sup>
300000000 | **3 \u00d7 10^8** m s^-1 | $300M | 0.3 Billion
300000000 | 3\,\times\,10^{8}\,\mathrm{m\,s^{-1}} | 3{\times}10^{8} | \mathbf{3} \times 10^{+8}
0.001 | 10^{-3} | 10^-3 | 10⁻³ | 1e-3 | 1 \times 10^{\u22123} | 10^(-3) | 1E\u221203
1024 | {2}^{10} | 2 to the power of 10 | 2^{10} | 2**10 | 2¹⁰
0.5 | \frac12 | \frac 1 2 | \frac1{2} | \dfrac{1}2 | \tfrac{ 1 }{ 2 } | {1 \over 2} | ½ | 1\u20442
0.5 | ¹\u2044₂ | 1 / 2 | \frac{-1}{-2} | -\frac{-1}{2} | \frac{1.5}{3} | \left(\frac{1}{2}\right)
0.5 | \nicefrac{1}{2} | \frac{500}{1{,}000} | \boxed{\dfrac{1}{2}} | x=\frac{1}{2} | 1/2 cup
-0.5 | \frac{-1}{2} | \frac{1}{-2} | -\frac12 | - \frac{1}{2} | -½ | -1/2 | 1/-2 | \(-.5\)
2.5 | 2\frac{1}{2} | 2 \frac12 | 2\,\tfrac{1}{2} | 2 1/2 | 2½ | 2 ½ | 2 and 1/2
-2.5 | -2\frac{1}{2} | -2 1/2 | x = - 2.5 | **-2.5** | -**2.5** | negative 2.5 | -\$2.50 | $-2.5$
-2.5 | -₩2.5 | \boxed{- 2.5} | The change is -2.5 | \u22122.5 °C | Answer: -2.5 | (-2.5) | x=-2.5
1/3 | 0.\overline{3} | 0.\bar3 | \frac13
1/6 | 0.1\overline{6}
44 | 44 g of CO2 | 44 g of CO₂ | 44 g of CO_2 | 44 g of CO$_2$ | 44\text{ g of }\mathrm{CO}_{2}
44 | 44 g of C6H12O6 | 44 g Ca(OH)2 | 44 g of Al2(SO4)3 | 44 g of CuSO4·5H2O | 44 g \ce{H2O}
44 | 44 mol of Ca^{2+} | 44 mol SO₄²⁻ | 44 mol Fe3+ | 44 g of ^{14}C | 44 g of CO<sub>2</sub>
44 | 44 m^2 | 44 m² | 44m2 | 44 \text{cm}^3 | 44 m/s^2 | 44 m s-1 | 44 kg·m²·s⁻² | 44 m**2
44 | 44 \frac{m}{s^2} | 44\,\mathrm{m/s^{2}} | \SI{44}{m/s^2} | 44 m$^{2}$ | 44 J/(mol·K) | $44/hour
44 | 44^\circ | 44^{\circ}\text{C} | 44° | 44% | 44\% | 44 percent | 44th | 44^{th} | 44x faster
44 | **44** | *44* | __44__ | _44_ | `44` | ***44***. | It is 44! | - 44 | * 44 | Total - 44 | +44
44 | x_1 = 44 | 44 = x_{12} | 44 cases of COVID-19 | 44, says GPT-4.1 | 答案是44。 | \uff14\uff14
44 | 40 + 4 = 44 | <<40+4=44>>44 | #### 44 | \boxed{44} in 3 steps | \text{Answer:}44 | so...44
44 | \color{red}{44} | **Answer:**44 | **Step 2:** **44** | a 44-year-old | (a) 44 | 1. 44 | 3, 44
44 | 44 mol [Cu(NH3)4]2+ | 44 g \text{CO}2 | 44 Å3 | Tom's - 44 | so *x* = *44*
44 | $44$ | \[ 44 \] | x &= 44 \\ | <answer>44</answer> | 44 (approx.) | 44 - the total | 44 m³/s
"""
PARTS = r"""
\sqrt{2} | \sqrt2 | √2 | sqrt(2) | 3\sqrt{2}
\sqrt[3]{8} | 2\pi | 2π | 2 \pi r | \frac{\pi}{2} | π/2
\frac{1}{x} | \frac{x+1}{2} | \frac{\sqrt{3}}{2} | \frac{1}{2\pi} | 1/x | 2x | 3x^2 | 2 - x | x - 2
10-7 | 10 - 7 | 3 + 4 | 3+4 | 3 * 4 | 3*4
3 \times 4 | 3 x 4 | 3x4 | 8 ÷ 4 | 8 \div 4 | 3(4) | x + 4
2^n | 2^{n+1} | 10^{0.5} | 4^{1/2} | (-2)^3
2^{3^2} | \log_2 8 | \ln(2) | \sin 30^\circ | \binom{5}{2}
3 + 4i | 5 \pm 2 | ±2 | $5!$ | \boxed{5!} | 12:30 | 2024-01-05 | 1/2/2024 | 1.2.3 | 1,5 | 1.234,56
1,23,4 | 0,500 | 3\u20134 | $3-$4 | 3%-4% | (3, 4)
1/0 | 1e99999 | 9^{9999} | 0x10 | f(2) | 3 \pmod{7}
**18** * 2 | 3 plus 4 | 3 e^{2} | \boxed{3, 4} | \frac{10^3}{2} | 3-(4)
3 \times 2^{8} | 1 million 200 | 3 - \frac{1}{2} | 3 - \frac{-1}{2} | \frac{1}{2}x | 1{,}5 | 3 -4
"""


def entries(line):
    return re.sub(r"\\u([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), line).split(" | ")


def passes(expected, text):
    return Check("c", "number", column="x").grade(Answer(text, {"x": expected})).passed


def runs_of_digits(text):
    return set(re.findall("[0-9]+", text))


@pytest.mark.parametrize(
    ("value", "text"),
    [(row[0], text) for row in map(entries, WRITTEN.strip().splitlines()) for text in row[1:]],
)
def test_a_number_passes_as_its_value_and_as_no_part_of_it(value, text):
    assert passes(value, text), last_number(text)
    assert passes(value, f"In step 7 we had 12.\n\n{text}\n")
    assert not any(
        passes(part, text) for part in runs_of_digits(text) if int(part) != Fraction(value)
    )


@pytest.mark.parametrize("text", [t for line in PARTS.strip().splitlines() for t in entries(line)])
def test_no_part_of_an_expression_passes_nor_an_earlier_number(text):
    for answer in (text, f"After 77 steps, we get {text}."):
        assert last_number(answer).value is None
        assert not any(passes(part, answer) for part in runs_of_digits(answer))


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((cell, 1200) for cell in ("1,200", "$1,200.00", r"1{,}200", r"1.2 \times 10^3", "1200%")),
        (r"-\frac{3}{4}", Fraction(-3, 4)),
        *((cell, None) for cell in ("44 g", "1 or 2", "1,5", r"\sqrt{2}", "1/0", "CO2", "")),
    ],
)
def test_an_expected_cell_is_one_number_and_no_more(cell, value):
    assert only_number(cell) == value


@pytest.mark.slow
@given(
    st.integers(-(10**15), 10**15),
    st.sampled_from([",", "{,}", r",\!", r"\,", "\u202f", "\u2009", "\xa0", " ", ""]),
    st.sampled_from(["{}", "**{}**", r"\boxed{{{}}}", "${}$", r"{}\text{{ m}}^2", "{} g of H2O"]),
)
def test_any_whole_number_is_read_back(value, separator, form):
    text = form.format(f"{value:,}".replace(",", separator))
    assert last_number(f"Of 3 ways, the best gives {text}.").value == value


PIECES = [*"0123456789-+.,/e^{}()$*_ x½²", r"\frac", r"\boxed{", r"\overline", r"\times", "million"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_has_a_grade(text):
    assert passes("1", text) in (True, False)
