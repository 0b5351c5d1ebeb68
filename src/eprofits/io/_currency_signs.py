"""The signs that may stand beside a number."""

import polars as pl

_CODES = "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|HKD|SGD|INR|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|CZK|HUF|TRY"
_UNIT = rf"%|[A-Z]{{0,2}}\$|\p{{Sc}}|{_CODES}|kr\.?|Rs\.?|zł|Kč"
USUAL_UNITS = f"(?:{_UNIT})"
# These count when a space sets them apart, or when the column has cents or thousands.
_NAMES = (
    "AED|AFN|AOA|ARS|AZN|BDT|BGN|BHD|BWP|BYN|CLP|CRC|DZD|EGP|ETB|GHS|GTQ|HNL|HRK|IDR|ILS|IQD|IRR|"
    "ISK|JMD|JOD|KES|KHR|KRW|KWD|KZT|LBP|LKR|MDL|MKD|MMK|MNT|MUR|MWK|MYR|MZN|NGN|NIS|NPR|OMR|PKR|"
    "PYG|QAR|RMB|RON|RSD|RUB|RWF|SAR|THB|TND|TTD|TWD|TZS|UAH|UGX|UYU|UZS|VES|VND|XAF|XOF|ZMW|"
    "F?CFA|Rp|[KTU][Ss]hs?|Dhs|SFr|Kr|[Ll]ei|лв|руб|грн|дин|円|元|원|บาท|đ"  # noqa: RUF001
)
# These are also words, measures or the start of codes, so only cents or thousands show money.
_WORDS = "ALL|AMD|BAM|BOB|COP|DOP|GEL|MAD|NAD|PEN|PHP|Ft|TL|DH|Fr|Tk"
_INITIALS = "R|RM|Q|N|K|P|L|S/|B/|Bs|Gs"  # and only in front: 1.50 L is a bottle
_AMOUNT = r"^[0-9]+[.,][0-9]{2}$|^[1-9][0-9]{0,2}([ ,.'\u2019][0-9]{3})+([.,][0-9]{2})?$"
_SIGN = r"(?:\p{L}[\p{L}/]{0,3}\.?)"
_SIGNED = (
    rf"^[-+(]?(?:(?<before>{_SIGN})(?<gap> *))?[-(]?(?<amount>[0-9](?:[0-9 ,.'\u2019]*[0-9])?)"
    rf"(?:(?<space> *)(?<after>{_SIGN}))?\)?$"
)


def may_be_signed(cells: pl.Expr) -> pl.Expr:
    """A column without such a cell has the usual units."""
    return cells.str.contains(r"\p{L}") & cells.str.contains(_SIGNED)


def unit_pattern(cells: pl.Series) -> str:
    """The pattern of the units in a column's distinct cells, in which R2 and R52.64 differ."""
    mixed = cells.filter(cells.str.contains(r"\p{L}") & cells.str.contains("[0-9]"))
    if not mixed.head(100).str.contains(_SIGNED).any():
        return USUAL_UNITS
    parts = mixed.str.extract_groups(_SIGNED).struct.unnest().drop_nulls("amount")
    signs = pl.concat([parts["before"], parts["after"]]).drop_nulls().str.strip_suffix(".").unique()
    signs = signs.filter(~signs.str.contains(f"^(?:{_UNIT})$"))
    # Codes come with several letters, as diagnoses such as R52.64 and K21.90 do.
    if len(signs) != 1:
        return USUAL_UNITS
    sign = signs[0]

    looks_like_money = parts["amount"].str.contains(_AMOUNT).any()
    set_apart = (parts["gap"].fill_null(parts["space"]) != "").all()
    currencies = []
    if looks_like_money or set_apart or not sign.isascii():
        currencies.append(_NAMES)
    if looks_like_money:
        currencies.append(_WORDS)
        if parts["after"].is_null().all():
            currencies.append(_INITIALS)
    if signs.str.contains(f"^(?:{'|'.join(currencies)})$")[0]:
        return rf"(?:{_UNIT}|{sign}\.?)"
    return USUAL_UNITS
