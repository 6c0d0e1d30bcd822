# Each expected text is what Python's str.format gives.
for format, value, want in [
    ("{:.2f}", 3.14159, "3.14"),
    ("{:8.1f}", -2.25, "    -2.2"),
    ("{:<8}|", 5, "5       |"),
    ("{:^7}|", "ab", "  ab   |"),
    ("{:*>6}", "é", "*****é"),
    ("{:06.1f}", -1.5, "-001.5"),
    ("{:+d}", 3, "+3"),
    ("{: d}", 3, " 3"),
    ("{:,}", 12345678901234567890, "12,345,678,901,234,567,890"),
    ("{:,.1f}", 1234567.89, "1,234,567.9"),
    ("{:#x}", 255, "0xff"),
    ("{:#010X}", 48879, "0X0000BEEF"),
    ("{:_b}", 255, "1111_1111"),
    ("{:#o}", -8, "-0o10"),
    ("{:.1%}", 0.9876, "98.8%"),
    ("{:.3e}", 12345.678, "1.235e+04"),
    ("{:g}", 1e-05, "1e-05"),
    ("{:.3g}", 1234.5, "1.23e+03"),
    ("{:g}", 100000.0, "100000"),
    ("{}", 1234567.0, "1234567.0"),
    ("{}", 1e+16, "1e+16"),
    ("{}", 0.1, "0.1"),
    ("{:.3}", 2.0, "2.0"),
    ("{:.2s}", "abc", "ab"),
    ("{:=+6}", 12, "+   12"),
    ("{:.0f}", 2.5, "2"),
    ("{:f}", 7, "7.000000"),
    ("{{{}}}", 1, "{1}"),
    ("{:d}", True, "1"),
    ("{}", True, "True"),
]:
    assert.eq(fmt(format, value), want, format)
---
assert.eq(fmt("{1} {0} {name!r}", "a", "b", name = "c"), 'b a "c"')
assert.eq(fmt("{0.x[1]} {d[k]}", struct(x = [1, 2]), d = {"k": 3}), "2 3")
assert.eq(fmt("{:{}.{p}f}", 1.234, 6, p = 1), "   1.2")
assert.eq(fmt("{} {:5.1f} {:<4}| {:04d}", None, None, None, float("nan")), "n/a   n/a n/a |  n/a")
assert.eq(fmt("{:d} {:.1f} {:>6}", 2.6, 1500 * time.millisecond, time.minute), "3 1.5     1m")

assert.fails(lambda: fmt("{} {}", 1), "too few arguments")
assert.fails(lambda: fmt("{0} {}", 1), "number all the fields")
assert.fails(lambda: fmt("{wats}", watts = 1), "did you mean watts")
assert.fails(lambda: fmt("{:.2q}", 1), "not a format spec")
assert.fails(lambda: fmt("{:.1f}", "1"), "got string, want a number")
assert.fails(lambda: fmt("{:99999999999999999999}", 1), "limited to 1000")
assert.fails(lambda: fmt("{", 1), "lone {")
assert.fails(lambda: fmt("}", 1), "lone }")
