"""A client of PostgreSQL. The fault: the query of `monthly_totals` is slow."""

import sys

import psycopg


def look_up(connection, number):
    return connection.execute("SELECT %s::int", [number]).fetchone()[0]


def monthly_totals(connection):
    return connection.execute("SELECT 7 FROM pg_sleep(0.5)").fetchone()[0]


def main():
    with psycopg.connect(sys.argv[1]) as connection:
        total = sum(look_up(connection, number) for number in range(20))
        print(total + monthly_totals(connection) + monthly_totals(connection))


if __name__ == "__main__":
    main()
